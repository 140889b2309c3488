# A stop during prestart kills it, skips main and poststart, and runs poststop.
spec:
  type: Service
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      trap 'mark init term; sleep 0.3; mark init end; exit 0' TERM
      mark init start; sleep 0.5; mark init ready
      while :; do sleep 0.1; done
  - name: app
    script: |
      trap 'mark app term; mark app end; exit 0' TERM
      mark app start
      while :; do sleep 0.1; done
  - name: post
    hook: Poststart
    script: |
      mark post start; sleep 0.3; mark post end
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
actions:
- {after: init ready, patch: {spec: {stop: true}}}
expect:
  phase: Stopped
  tasks:
    init: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Skipped, restarts: 0}
    post: {state: Terminated, outcome: Skipped, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [init term, init end]
  - [init end, cleanup start]
  counts: {app start: 0, post start: 0, cleanup start: 1}
