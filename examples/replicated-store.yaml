# A store of three replicas, each with a disk of its own. Replica 0 writes, and the others copy from it. No index ever
# runs twice, even if its node is cut off. It needs a default storage class.
#
#   kubectl apply -f examples/replicated-store.yaml
#   kubectl get alloc,pvc -l cadenza.dev/set=journal
#   kubectl logs -l cadenza.dev/set=journal,cadenza.dev/index=2 -c sync
apiVersion: cadenza.dev/v1alpha1
kind: AllocationSet
metadata:
  name: journal
spec:
  replicas: 3
  serviceName: journal
  startOrder: Ordered
  update: {minHealthyTime: 5s}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
  template:
    spec:
      disconnect: {stopAfter: 30s}
      tasks:
        - name: sync
          image: busybox:1.37
          command:
            - sh
            - -c
            - |
              while sleep 1; do
                if [ "$CADENZA_INDEX" = 0 ]; then
                  # The epoch rises with each pod that gets this disk, so a reader can tell the writers apart.
                  echo "written in epoch $CADENZA_EPOCH" >>/data/journal
                elif wget -qO /data/next http://journal-leader:8080/journal; then
                  mv /data/next /data/journal
                  echo "copied $(wc -l </data/journal) lines"
                fi
              done
          volumeMounts: [{name: data, mountPath: /data}]
        - name: serve
          image: busybox:1.37
          command: [httpd, -f, -p, "8080", -h, /data]
          ports: [{name: http, containerPort: 8080}]
          checks: [{name: has-data, http: {port: http, path: /journal}, interval: 2s}]
          shutdownDelay: 3s
          volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
---
# DNS knows each replica as journal-0.journal, and so on.
apiVersion: v1
kind: Service
metadata:
  name: journal
spec:
  clusterIP: None
  selector: {cadenza.dev/set: journal}
  ports: [{name: http, port: 8080}]
---
apiVersion: v1
kind: Service
metadata:
  name: journal-leader
spec:
  selector: {cadenza.dev/set: journal, cadenza.dev/index: "0"}
  ports: [{name: http, port: 8080}]
