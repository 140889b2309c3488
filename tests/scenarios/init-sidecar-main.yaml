# A sidecar starts beside the prestart, main starts after it, and the end of main stops the sidecar.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      mark init start; sleep 1; mark init end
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
  phase: Complete
  tasks:
    init: {state: Terminated, outcome: Succeeded, restarts: 0}
    side: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [side start, init end]
  - [init end, app start]
  - [app start, app end]
  - [app end, side term]
  counts: {init start: 1, side start: 1, app start: 1, side term: 1}
