# To a Service, exit 0 of main is a crash. Its restarts rerun no hook.
spec:
  type: Service
  restart: {attempts: 2, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      mark init start; sleep 0.3; mark init end
  - name: app
    script: |
      mark app start; sleep 0.8; mark app end
  - name: post
    hook: Poststart
    script: |
      mark post start
expect:
  phase: Failed
  tasks:
    init: {state: Terminated, outcome: Succeeded, restarts: 0}
    app: {state: Terminated, outcome: Failed, restarts: 2}
    post: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [init end, app start]
  counts: {app start: 3, init start: 1, post start: 1}
