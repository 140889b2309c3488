# One PostgreSQL on one disk, never two. If its node is cut off, it stops itself, and starts again on another node.
# The disk follows at once if the chart's volumeRelease.drivers names its driver, and otherwise after six minutes.
#
#   kubectl apply -f examples/single-writer.yaml
#   kubectl get alloc ledger-0 --watch       # and pull the plug on its node
apiVersion: cadenza.dev/v1alpha1
kind: AllocationSet
metadata:
  name: ledger
spec:
  replicas: 1
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
  template:
    spec:
      disconnect:
        stopAfter: 30s # with no heartbeat for this long, it begins to stop
        grace: 10s # and this much later, whatever still runs is killed
        outageTolerance: 1h # but it runs on for this long if no controller can reach the API server either
      pod:
        labels: {app: ledger}
        # The supervisor has a token of its own.
        automountServiceAccountToken: false
      tasks:
        - name: postgres
          image: postgres:17
          command: [docker-entrypoint.sh, postgres]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/db}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: ledger, key: password}}}
          ports: [{name: postgres, containerPort: 5432}]
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
          checks: [{name: up, exec: {command: [pg_isready, --host, 127.0.0.1]}}]
          # A CPU limit would add 45 s to a failover.
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          # Its fast shutdown, which does not wait for clients to leave.
          killSignal: SIGINT
---
apiVersion: v1
kind: Service
metadata: {name: ledger}
spec:
  selector: {app: ledger}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: v1
kind: Secret
metadata: {name: ledger}
stringData: {password: change-me}
