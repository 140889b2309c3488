# Prestarts run side by side, and main waits for the slowest.
spec:
  type: Batch
  restart: {attempts: 0, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: one
    hook: Prestart
    script: |
      mark one start; touch "$SHARED/one"
      for o in one two three; do until [ -e "$SHARED/$o" ]; do sleep 0.1; done; done; sleep 0.9; mark one end
  - name: two
    hook: Prestart
    script: |
      mark two start; touch "$SHARED/two"
      for o in one two three; do until [ -e "$SHARED/$o" ]; do sleep 0.1; done; done; sleep 0.3; mark two end
  - name: three
    hook: Prestart
    script: |
      mark three start; touch "$SHARED/three"
      for o in one two three; do until [ -e "$SHARED/$o" ]; do sleep 0.1; done; done; sleep 0.6; mark three end
  - name: app
    script: |
      mark app start; sleep 0.3; mark app end
expect:
  phase: Complete
  tasks:
    one: {state: Terminated, outcome: Succeeded, restarts: 0}
    two: {state: Terminated, outcome: Succeeded, restarts: 0}
    three: {state: Terminated, outcome: Succeeded, restarts: 0}
    app: {state: Terminated, outcome: Succeeded, restarts: 0}
  order:
  - [three start, one end]
  - [one end, app start]
  - [one start, two end]
  - [two end, app start]
  - [two start, three end]
  - [three end, app start]
  counts: {app start: 1}
