# A nightly backup that uploads its log whatever happens, and never runs beside the last one. To try it now:
#
#   kubectl apply -f examples/nightly-backup.yaml
#   kubectl alloc trigger backup --wait
#   kubectl alloc logs cronalloc/backup
apiVersion: cadenza.dev/v1alpha1
kind: CronAllocation
metadata:
  name: backup
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Berlin
  # A backup that would begin in working hours is skipped instead.
  startingDeadline: 4h
  template:
    spec:
      # A run on a lost node stops itself and moves, so it holds up no later one.
      disconnect: {stopAfter: 2m}
      waitFor:
        - {apiVersion: v1, kind: Service, name: backup-db, timeout: 30m}
      pod:
        volumes: [{name: backup, emptyDir: {}}]
      tasks:
        - name: dump
          hook: Prestart
          image: postgres:17
          command: [sh, -c, 'pg_dump --verbose --file=/backup/dump 2>>/backup/log']
          env:
            - {name: PGHOST, value: backup-db}
            - {name: PGUSER, value: postgres}
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: backup-db, key: password}}}
          volumeMounts: [{name: backup, mountPath: /backup}]
          restart: {attempts: 3, delay: 2s}
          timeout: 1h
        - name: upload-dump
          image: busybox:1.37
          command: [sh, -c, 'wget -O - --post-file /backup/dump "http://backup-store/cgi-bin/put?dump" 2>>/backup/log']
          volumeMounts: [{name: backup, mountPath: /backup}]
          restart: {attempts: 5, delay: 2s}
          timeout: 1h
        - name: upload-log
          hook: Poststop
          image: busybox:1.37
          command:
            - sh
            - -ec
            - |
              echo "$CADENZA_SCHEDULED_AT, outcome: $CADENZA_OUTCOME $CADENZA_FAILED_TASK" >>/backup/log
              cat /backup/log
              wget -q -O - --post-file /backup/log "http://backup-store/cgi-bin/put?log"
          volumeMounts: [{name: backup, mountPath: /backup}]
          restart: {attempts: 5, delay: 2s}
          timeout: 2m
---
# The rest stands in for your database and your object store.
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: backup-db
spec:
  pod:
    labels: {app: backup-db}
    volumes: [{name: data, emptyDir: {}}]
  tasks:
    - name: postgres
      image: postgres:17
      command: [docker-entrypoint.sh, postgres]
      env:
        - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: backup-db, key: password}}}
      volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
      killSignal: SIGINT
      checks: [{name: up, exec: {command: [pg_isready, --host, 127.0.0.1]}}]
---
apiVersion: v1
kind: Secret
metadata:
  name: backup-db
stringData:
  password: change-me
---
apiVersion: v1
kind: Service
metadata:
  name: backup-db
spec:
  selector: {app: backup-db}
  ports: [{port: 5432}]
---
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: backup-store
spec:
  pod:
    labels: {app: backup-store}
  tasks:
    - name: store
      image: busybox:1.37
      command:
        - sh
        - -ec
        - |
          mkdir -p /tmp/www/cgi-bin && cd /tmp/www
          printf '#!/bin/sh\nhead -c "$CONTENT_LENGTH" >"../${QUERY_STRING##*/}"\necho; echo stored\n' >cgi-bin/put
          chmod +x cgi-bin/put
          exec httpd -f -p 8080
      checks: [{name: up, tcp: {port: 8080}}]
---
apiVersion: v1
kind: Service
metadata:
  name: backup-store
spec:
  selector: {app: backup-store}
  ports: [{port: 80, targetPort: 8080}]
