# The failure of main does not cut poststop short.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    script: |
      mark app start; sleep 0.3; mark app end; exit 3
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start; sleep 1; mark cleanup end
expect:
  phase: Failed
  tasks:
    app: {state: Terminated, outcome: Failed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app end, cleanup start]
  counts: {cleanup start: 1, cleanup end: 1}
