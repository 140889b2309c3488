# A batch job that uploads what it has, whether it succeeds, fails, times out or is evicted.
#
#   kubectl apply -f examples/batch-upload.yaml
#   kubectl wait alloc/report --for=condition=Complete
#   kubectl logs -l cadenza.dev/allocation=report -c upload
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: report
spec:
  type: Batch
  waitFor:
    - {apiVersion: v1, kind: Service, name: report-store, timeout: 5m}
  pod:
    volumes: [{name: results, emptyDir: {}}]
  tasks:
    - name: compute
      image: busybox:1.37
      command: [sh, -c, 'for part in 1 2 3; do echo "part $part is done" >>/results/report.txt; sleep 1; done']
      volumeMounts: [{name: results, mountPath: /results}]
      timeout: 1h
    - name: upload
      hook: Poststop
      image: busybox:1.37
      command:
        - sh
        - -ec
        - |
          echo "outcome: $CADENZA_OUTCOME $CADENZA_FAILED_TASK" >>/results/report.txt
          wget -q -O - --post-file /results/report.txt "http://report-store/cgi-bin/put?$CADENZA_EPOCH"
      volumeMounts: [{name: results, mountPath: /results}]
      restart: {attempts: 5, delay: 2s}
      timeout: 2m
---
# The rest stands in for your object store.
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: report-store
spec:
  pod:
    labels: {app: report-store}
  tasks:
    - name: store
      image: busybox:1.37
      command:
        - sh
        - -ec
        - |
          mkdir -p /tmp/www/cgi-bin && cd /tmp/www
          printf '#!/bin/sh\nhead -c "$CONTENT_LENGTH" >../latest\necho; echo stored\n' >cgi-bin/put
          chmod +x cgi-bin/put
          exec httpd -f -p 8080
      checks: [{name: up, tcp: {port: 8080}}]
---
apiVersion: v1
kind: Service
metadata:
  name: report-store
spec:
  selector: {app: report-store}
  ports: [{port: 80, targetPort: 8080}]
