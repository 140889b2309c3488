# A check that keeps failing restarts its task until the attempts are spent, and the Allocation fails.
spec:
  type: Service
  restart: {attempts: 1, interval: 1m, delay: 200ms, mode: Fail}
  tasks:
  - name: side
    hook: Prestart
    sidecar: true
    script: |
      trap 'mark side term; mark side end; exit 0' TERM
      mark side start
      while :; do sleep 0.1; done
  - name: app
    checks:
    - {name: alive, http: {port: 18081, path: /ok}, interval: 1s, timeout: 1s, checkRestart: {limit: 2, grace: 1s}}
    script: |
      mkdir -p "$SHARED/www"; busybox httpd -f -p 18081 -h "$SHARED/www" & web=$!; trap 'kill $web; mark app term; exit 0' TERM
      mark app start
      while :; do sleep 0.1; done
expect:
  phase: Failed
  tasks:
    side: {state: Terminated, outcome: Killed, restarts: 0}
    app: {state: Terminated, outcome: Failed, restarts: 1}
  order:
  - [app term, side term]
  counts: {app start: 2, app term: 2, side start: 1}
