# A poststart that fails takes main down with it, and poststop runs all the same.
spec:
  type: Service
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: app
    script: |
      trap 'mark app term; mark app end; exit 0' TERM
      mark app start
      while :; do sleep 0.1; done
  - name: post
    hook: Poststart
    script: |
      mark post start; sleep 0.5; mark post end; exit 1
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
expect:
  phase: Failed
  tasks:
    app: {state: Terminated, outcome: Killed, restarts: 0}
    post: {state: Terminated, outcome: Failed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [post end, app term]
  - [app term, app end]
  - [app end, cleanup start]
  counts: {app start: 1, cleanup start: 1}
