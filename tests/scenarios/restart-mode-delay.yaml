# In mode Delay, a task that is out of attempts runs again in the next interval.
spec:
  type: Batch
  restart: {attempts: 1, interval: 6s, delay: 200ms, mode: Delay}
  tasks:
  - name: app
    script: |
      echo >> "$SHARED/app"; n=$(wc -l < "$SHARED/app")
      mark app start; mark app start $n; sleep 0.3; mark app end $n; [ $n -ge 3 ]
  - name: clock
    script: |
      sleep 3; mark clock tick
expect:
  phase: Complete
  tasks:
    app: {state: Terminated, outcome: Succeeded, restarts: 2}
    clock: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [app end 2, clock tick]
  - [clock tick, app start 3]
  counts: {app start: 3}
