# A task that is stopped has not failed, whatever its exit code. Poststop follows.
spec:
  type: Service
  restart: {attempts: 2, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    script: |
      trap 'mark app term; sleep 0.3; mark app end; exit 7' TERM
      mark app start; sleep 0.5; mark app ready
      while :; do sleep 0.1; done
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start; sleep 0.5; mark cleanup end
actions:
- {after: app ready, patch: {spec: {stop: true}}}
expect:
  phase: Stopped
  tasks:
    app: {state: Terminated, outcome: Killed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app term, app end]
  - [app end, cleanup start]
  counts: {app start: 1, cleanup start: 1, cleanup end: 1}
