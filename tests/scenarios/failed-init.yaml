# When one prestart fails, the other is stopped, then the sidecar. Main is skipped.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: bad
    hook: Prestart
    script: |
      mark bad start; sleep 1; mark bad end; exit 1
  - name: slow
    hook: Prestart
    script: |
      trap 'mark slow term; sleep 0.3; mark slow end; exit 0' TERM
      mark slow start
      while :; do sleep 0.1; done
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; mark side end; exit 0' TERM
      mark side start
      while :; do sleep 0.1; done
  - name: app
    script: |
      mark app start; sleep 0.3; mark app end
expect:
  phase: Failed
  tasks:
    bad: {state: Terminated, outcome: Failed, restarts: 0}
    slow: {state: Terminated, outcome: Killed, restarts: 0}
    side: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Skipped, restarts: 0}
  order:
  - [bad end, slow term]
  - [slow term, slow end]
  - [slow end, side term]
  counts: {app start: 0, bad start: 1}
