# A sidecar's restarts do not disturb main, but its final failure stops main.
spec:
  type: Service
  restart: {attempts: 2, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      echo >> "$SHARED/side"; n=$(wc -l < "$SHARED/side")
      mark side start; mark side start $n; sleep 0.6; mark side end $n; exit 1
  - name: app
    script: |
      trap 'mark app term; mark app end; exit 0' TERM
      mark app start
      while :; do sleep 0.1; done
  - name: cleanup
    hook: Poststop
    script: |
      mark cleanup start
expect:
  phase: Failed
  tasks:
    side: {state: Terminated, outcome: Failed, restarts: 2}
    app: {state: Terminated, outcome: Killed, restarts: 0}
    cleanup: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app start, side end 3]
  - [side end 3, app term]
  - [app term, app end]
  - [app end, cleanup start]
  counts: {side start: 3, app start: 1}
