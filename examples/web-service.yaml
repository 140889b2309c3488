# A web service of three replicas, whose migration runs once for each revision. Apply it, then edit RELEASE and watch:
#
#   kubectl apply -f examples/web-service.yaml
#   kubectl get allocset store-front --watch -o wide
#   kubectl logs -l cadenza.dev/proof-of=store-front -c migrate
apiVersion: cadenza.dev/v1alpha1
kind: AllocationSet
metadata:
  name: store-front
spec:
  replicas: 3
  update:
    runOnce: [migrate]
    minHealthyTime: 5s
    autoRevert: true
  template:
    spec:
      pod:
        labels: {app: store-front}
      tasks:
        - name: migrate
          hook: Prestart
          image: postgres:17
          waitFor: [{apiVersion: v1, kind: Service, name: orders-db, timeout: 5m}]
          command: [psql, --command, "CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY)"]
          env:
            - {name: PGHOST, value: orders-db}
            - {name: PGUSER, value: postgres}
            - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: orders-db, key: password}}}
          # A node may take a moment more to route to a new endpoint.
          restart: {attempts: 5, delay: 2s}
        - name: web
          image: nginx:1.29
          command: [nginx, -g, "daemon off;"]
          env: [{name: RELEASE, value: "1"}]
          ports: [{name: http, containerPort: 80}]
          checks: [{name: up, http: {port: http, path: /}}]
          # It serves on while the nodes take it out of the Service, and then finishes its requests.
          shutdownDelay: 5s
          killSignal: SIGQUIT
---
apiVersion: v1
kind: Service
metadata:
  name: store-front
spec:
  selector: {app: store-front}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: store-front
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {cadenza.dev/set: store-front}
---
# The rest stands in for your database.
apiVersion: v1
kind: Secret
metadata: {name: orders-db}
stringData: {password: change-me}
---
apiVersion: v1
kind: Service
metadata: {name: orders-db}
spec:
  selector: {app: orders-db}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: v1
kind: Pod
metadata:
  name: orders-db
  labels: {app: orders-db}
spec:
  containers:
    - name: postgres
      image: postgres:17
      env: [{name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: orders-db, key: password}}}]
      readinessProbe: {exec: {command: [pg_isready, --host, 127.0.0.1]}, periodSeconds: 2}
      volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
  volumes: [{name: data, emptyDir: {}}]
