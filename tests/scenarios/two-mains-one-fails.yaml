# When one main task fails, the other is killed and does not count as failed.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: bad
    script: |
      mark bad start; sleep 1; mark bad end; exit 1
  - name: app
    script: |
      trap 'mark app term; mark app end; exit 1' TERM
      mark app start
      while :; do sleep 0.1; done
expect:
  phase: Failed
  tasks:
    bad: {state: Terminated, outcome: Failed, restarts: 0}
    app: {state: Terminated, outcome: Killed, restarts: 0}
  order:
  - [bad end, app term]
  counts: {app start: 1, app term: 1}
