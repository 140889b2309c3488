# Every stage of the lifecycle in one Batch. `make demo` runs it on a cluster; without one:
#
#   cadenza run examples/lifecycle.yaml
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: lifecycle
spec:
  type: Batch
  tasks:
    # Runs to its end before any main task starts.
    - name: fetch
      hook: Prestart
      image: cadenza.local/busybox:test
      command: [sh, -c, "echo fetching the input; sleep 2; echo fetched"]
    # Starts before the main tasks, and is stopped after them.
    - name: proxy
      hook: Prestart
      sidecar: true
      image: cadenza.local/busybox:test
      command: [sh, -c, "trap 'echo closing; exit' TERM; echo listening; sleep 3600 & wait"]
    - name: work
      image: cadenza.local/busybox:test
      command: [sh, -c, "echo working; sleep 5; echo done"]
    # Starts once the main tasks have.
    - name: announce
      hook: Poststart
      image: cadenza.local/busybox:test
      command: [sh, -c, "echo the work has begun; sleep 2"]
    # Runs last, however the others ended.
    - name: report
      hook: Poststop
      image: cadenza.local/busybox:test
      command: [sh, -c, "sleep 2; echo the outcome is $CADENZA_OUTCOME"]
