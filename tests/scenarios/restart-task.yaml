# A restart of one task spends no attempt and leaves the others alone.
spec:
  type: Service
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      echo >> "$SHARED/init"; n=$(wc -l < "$SHARED/init")
      mark init start; mark init start $n; sleep 0.3; mark init end $n
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      echo >> "$SHARED/side"; n=$(wc -l < "$SHARED/side")
      trap 'mark side term; mark side term $n; exit 0' TERM
      mark side start; mark side start $n; sleep 0.1; mark side ready $n
      while :; do sleep 0.1; done
  - name: app
    script: |
      echo >> "$SHARED/app"; n=$(wc -l < "$SHARED/app")
      trap 'mark app term; mark app term $n; exit 0' TERM
      mark app start; mark app start $n; sleep 1.5; mark app ready $n
      while :; do sleep 0.1; done
  - name: post
    hook: Poststart
    script: |
      echo >> "$SHARED/post"; n=$(wc -l < "$SHARED/post")
      mark post start; mark post start $n; sleep 0.3; mark post end $n
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
actions:
- {after: app ready 1, patch: {metadata: {annotations: {cadenza.dev/restart: 'id=1,task=app'}}}}
- {after: app ready 2, patch: {spec: {stop: true}}}
expect:
  phase: Stopped
  tasks:
    init: {state: Terminated, outcome: Succeeded, restarts: 0}
    side: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Killed, restarts: 1}
    post: {state: Terminated, outcome: Succeeded, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app term 1, app start 2]
  - [app start 2, app term 2]
  - [app term 2, side term]
  - [side term, cleanup start]
  counts: {init start: 1, side start: 1, app start: 2, post start: 1, cleanup start: 1}
