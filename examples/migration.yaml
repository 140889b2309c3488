# An app whose migration waits for its database. Apply it all at once, and follow the wait:
#
#   kubectl apply -f examples/migration.yaml
#   kubectl get alloc shop --watch
#   kubectl logs -l cadenza.dev/allocation=shop -c migrate
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: shop
spec:
  tasks:
    - name: migrate
      hook: Prestart
      image: postgres:17
      waitFor:
        # A Service opens the gate once it has a ready endpoint.
        - {apiVersion: v1, kind: Service, name: shop-db, timeout: 5m}
      command: [psql, --command, "CREATE TABLE IF NOT EXISTS orders (id serial PRIMARY KEY)"]
      env:
        - {name: PGHOST, value: shop-db}
        - {name: PGUSER, value: postgres}
        - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: shop-db, key: password}}}
      # A node may take a moment more to route to a new endpoint.
      restart: {attempts: 3, delay: 1s}
      timeout: 2m
    - name: web
      image: nginx:1.29
      command: [nginx, -g, "daemon off;"]
      ports: [{name: http, containerPort: 80}]
      checks:
        - {name: up, http: {port: http, path: /}}
---
apiVersion: v1
kind: Secret
metadata:
  name: shop-db
stringData:
  password: change-me
---
apiVersion: v1
kind: Service
metadata:
  name: shop-db
spec:
  selector: {app: shop-db}
  ports: [{name: postgres, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop-db
spec:
  serviceName: shop-db
  selector:
    matchLabels: {app: shop-db}
  template:
    metadata:
      labels: {app: shop-db}
    spec:
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: shop-db, key: password}}}
          ports: [{name: postgres, containerPort: 5432}]
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
            periodSeconds: 2
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
      # A real database needs a volumeClaimTemplate instead.
      volumes: [{name: data, emptyDir: {}}]
