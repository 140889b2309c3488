# The leader's success stops the other main task, and then the sidecar.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; mark side end; exit 0' TERM
      mark side start
      while :; do sleep 0.1; done
  - name: boss
    leader: true
    script: |
      mark boss start; sleep 1; mark boss end
  - name: app
    script: |
      trap 'mark app term; sleep 0.3; mark app end; exit 0' TERM
      mark app start
      while :; do sleep 0.1; done
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
expect:
  phase: Complete
  tasks:
    side: {state: Terminated, outcome: Killed, restarts: 0}
    boss: {state: Terminated, outcome: Succeeded, restarts: 0}
    app: {state: Terminated, outcome: Killed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [boss end, app term]
  - [app term, app end]
  - [app end, side term]
  - [side term, side end]
  - [side end, cleanup start]
  counts: {boss start: 1, app term: 1}
