# Main waits while a prestart fails, is retried and succeeds.
spec:
  type: Batch
  restart: {attempts: 1, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: init
    hook: Prestart
    script: |
      echo >> "$SHARED/init"; n=$(wc -l < "$SHARED/init")
      mark init start; mark init start $n; sleep 0.3; mark init end $n; [ $n -ge 2 ]
  - name: app
    script: |
      mark app start; sleep 0.3; mark app end
expect:
  phase: Complete
  tasks:
    init: {state: Terminated, outcome: Succeeded, restarts: 1}
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [init end 1, init start 2]
  - [init start 2, init end 2]
  - [init end 2, app start]
  counts: {init start: 2, app start: 1}
