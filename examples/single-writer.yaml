# One writer, never two. If its node is cut off, it stops itself, and another takes over about 40 s after the cut.
#
#   kubectl apply -f examples/single-writer.yaml
#   kubectl logs -l cadenza.dev/allocation=ledger --follow
#   kubectl get alloc ledger --watch       # and pull the plug on its node
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: ledger
spec:
  disconnect:
    stopAfter: 30s # with no heartbeat for this long, it begins to stop
    grace: 10s # and this much later, whatever still runs is killed
  pod:
    # The supervisor has a token of its own.
    automountServiceAccountToken: false
  tasks:
    - name: writer
      image: busybox:1.37
      # A real writer sends the epoch with each write, so that its storage can refuse an older one.
      command:
        - sh
        - -c
        - |
          trap 'echo "epoch $CADENZA_EPOCH flushes and stops"; exit 0' TERM
          while true; do
            echo "epoch $CADENZA_EPOCH writes"
            sleep 1
          done
      killTimeout: 5s
    - name: farewell
      hook: Poststop
      image: busybox:1.37
      command: [sh, -c, 'echo "epoch $CADENZA_EPOCH ended: $CADENZA_OUTCOME"']
      timeout: 4s
