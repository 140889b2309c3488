# A poststart may finish after main has succeeded. The sidecar stays for it, and poststop waits.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; mark side end; exit 0' TERM
      mark side start
      while :; do sleep 0.1; done
  - name: app
    script: |
      mark app start; sleep 0.5; mark app end; touch "$SHARED/done"
  - name: post
    hook: Poststart
    script: |
      trap 'mark post term; exit 0' TERM
      mark post start; until [ -e "$SHARED/done" ]; do sleep 0.1; done; sleep 1; mark post end
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
expect:
  phase: Complete
  tasks:
    side: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
    post: {state: Terminated, outcome: Succeeded, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app end, post end]
  - [post end, side term]
  - [side term, side end]
  - [side end, cleanup start]
  counts: {post term: 0}
