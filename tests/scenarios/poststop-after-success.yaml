# Poststops start side by side once main and the sidecar are gone.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; sleep 0.5; mark side end; exit 0' TERM
      mark side start
      while :; do sleep 0.1; done
  - name: app
    script: |
      mark app start; sleep 0.5; mark app end
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start; sleep 1; mark cleanup end
  - name: report
    hook: Poststop
    script: |
      mark report start; sleep 1; mark report end
expect:
  phase: Complete
  tasks:
    side: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
    report: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app end, side term]
  - [side term, side end]
  - [side end, cleanup start]
  - [cleanup start, report end]
  - [side end, report start]
  - [report start, cleanup end]
  counts: {cleanup start: 1, report start: 1}
