# The set that hack/demo rolls out and fails over. Its timings are the shortest there are; a real one would wait longer.
apiVersion: cadenza.dev/v1alpha1
kind: AllocationSet
metadata: {name: shop}
spec:
  replicas: 3
  update: {runOnce: [migrate], minHealthyTime: 1s}
  template:
    spec:
      disconnect: {stopAfter: 5s, grace: 2s}
      tasks:
        - name: migrate
          hook: Prestart
          image: cadenza.local/busybox:test
          command: [echo, migrated]
        - name: web
          image: cadenza.local/busybox:test
          command: [httpd, -f, -p, "8080"]
          env: [{name: RELEASE, value: "1"}]
          checks: [{name: up, tcp: {port: 8080}}]
