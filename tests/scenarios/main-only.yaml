# A Batch's task that succeeds is not restarted, though it has attempts left.
spec:
  type: Batch
  restart: {attempts: 2, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    script: |
      mark app start; sleep 0.3; mark app end
expect:
  phase: Complete
  tasks:
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app start, app end]
  counts: {app start: 1}
