# A task that lingers past killTimeout gets SIGKILL, and does not count as failed.
spec:
  type: Service
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    killTimeout: 1s
    script: |
      trap 'mark app term; sleep 0.3; mark app alive; sleep 3; mark app end' TERM
      mark app start; sleep 0.5; mark app ready
      while :; do sleep 0.1; done
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
actions:
- {after: app ready, patch: {spec: {stop: true}}}
expect:
  phase: Stopped
  tasks:
    app: {state: Terminated, outcome: Killed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app term, app alive]
  - [app alive, cleanup start]
  counts: {app term: 1, app end: 0}
