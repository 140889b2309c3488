# A stop sends killSignal, and no SIGTERM.
spec:
  type: Service
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    killSignal: SIGUSR1
    script: |
      trap 'mark app term; exit 0' TERM
      trap 'mark app usr1; exit 0' USR1
      mark app start; sleep 0.5; mark app ready
      while :; do sleep 0.1; done
actions:
- {after: app ready, patch: {spec: {stop: true}}}
expect:
  phase: Stopped
  tasks:
    app: {state: Terminated, outcome: Killed, restarts: 0}
  counts: {app usr1: 1, app term: 0}
