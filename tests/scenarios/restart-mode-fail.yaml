# In mode Fail, a task fails after its own attempts, which override those of the spec.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    restart: {attempts: 2, interval: 1m, delay: 200ms, mode: Fail}
    script: |
      mark app start; sleep 0.3; mark app end; exit 1
expect:
  phase: Failed
  tasks:
    app: {state: Terminated, outcome: Failed, restarts: 2}
  counts: {app start: 3}
