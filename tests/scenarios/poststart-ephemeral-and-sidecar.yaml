# A poststart and a poststart sidecar both run beside main, whose end stops the sidecar.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      mark init start; sleep 0.3; mark init end
  - name: app
    script: |
      mark app start; until [ -e "$SHARED/post" ] && [ -e "$SHARED/tail" ]; do sleep 0.1; done; sleep 0.3; mark app end
  - name: post
    hook: Poststart
    script: |
      mark post start; sleep 0.3; mark post end; touch "$SHARED/post"
  - name: tail
    hook: Poststart
    sidecar: true
    script: |
      trap 'mark tail term; exit 0' TERM
      mark tail start; touch "$SHARED/tail"
      while :; do sleep 0.1; done
expect:
  phase: Complete
  tasks:
    init: {state: Terminated, outcome: Succeeded, restarts: 0}
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
    post: {state: Terminated, outcome: Succeeded, restarts: 0}
    tail: {state: Terminated, outcome: Killed, restarts: 0}
  order:
  - [init end, post start]
  - [post start, post end]
  - [post end, app end]
  - [app end, tail term]
  - [init end, tail start]
  - [tail start, app end]
  counts: {post start: 1, tail start: 1, tail term: 1}
