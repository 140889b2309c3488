# A Service settles with its hooks finished, main and sidecars running, and poststop waiting.
spec:
  type: Service
  restart: {attempts: 2, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      mark init start; sleep 0.5; mark init end
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; mark side end; exit 0' TERM
      mark side start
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
  - name: tail
    hook: Poststart
    sidecar: true
    script: |
      trap 'mark tail term; mark tail end; exit 0' TERM
      mark tail start
      while :; do sleep 0.1; done
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
expect:
  phase: Running
  tasks:
    init: {state: Terminated, outcome: Succeeded, restarts: 0}
    side: {state: Running, restarts: 0}
    app: {state: Running, restarts: 0}
    post: {state: Terminated, outcome: Succeeded, restarts: 0}
    tail: {state: Running, restarts: 0}
    cleanup: {state: Waiting, restarts: 0}
  order:
  - [init end, app start]
  - [init end, post start]
  - [init end, tail start]
  counts: {init start: 1, side start: 1, app start: 1, post start: 1, post end: 1, tail start: 1, cleanup start: 0}
