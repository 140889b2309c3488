# A stop kills the leader, then the other tasks, then the sidecars, and then runs poststop.
spec:
  type: Service
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; sleep 0.6; mark side end; exit 0' TERM
      mark side start
      while :; do sleep 0.1; done
  - name: boss
    leader: true
    script: |
      trap 'mark boss term; sleep 0.6; mark boss end; exit 0' TERM
      mark boss start
      while :; do sleep 0.1; done
  - name: app
    script: |
      trap 'mark app term; sleep 0.6; mark app end; exit 0' TERM
      mark app start
      while :; do sleep 0.1; done
  - name: post
    hook: Poststart
    script: |
      trap 'mark post term; sleep 0.6; mark post end; exit 0' TERM
      mark post start; sleep 0.8; mark post ready
      while :; do sleep 0.1; done
  - name: tail
    hook: Poststart
    sidecar: true
    script: |
      trap 'mark tail term; sleep 0.6; mark tail end; exit 0' TERM
      mark tail start
      while :; do sleep 0.1; done
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
actions:
- {after: post ready, patch: {spec: {stop: true}}}
expect:
  phase: Stopped
  tasks:
    side: {state: Terminated, outcome: Killed, restarts: 0}
    boss: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Killed, restarts: 0}
    post: {state: Terminated, outcome: Killed, restarts: 0}
    tail: {state: Terminated, outcome: Killed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [boss end, app term]
  - [app term, post end]
  - [post end, side term]
  - [side term, tail end]
  - [tail end, cleanup start]
  - [boss end, post term]
  - [post term, app end]
  - [app end, tail term]
  - [tail term, side end]
  - [side end, cleanup start]
  - [app end, side term]
  - [post end, tail term]
  counts: {boss term: 1, app term: 1, post term: 1, side term: 1, tail term: 1}
