# An app behind a proxy, with a warm-up task.
#
# The proxy starts once the app is healthy, and the warm-up once the proxy is. The Service routes to the pod only
# after the warm-up has finished. On a stop the pod leaves the Service first, and both drain for 5 seconds.
#
#   kubectl apply -f examples/proxy.yaml
#   kubectl wait --for=condition=Ready alloc/proxy
#   kubectl port-forward service/proxy 8080:80
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: proxy
spec:
  pod:
    labels: {app: proxy}
    volumes:
      - {name: config, configMap: {name: proxy}}
      - {name: site, emptyDir: {}}
  tasks:
    # Only the proxy can reach it, so its check names the address too.
    - name: app
      image: busybox:1.37
      command: [sh, -c, "echo hello >/site/index.html && exec httpd -f -p 127.0.0.1:3000 -h /site"]
      volumeMounts: [{name: site, mountPath: /site}]
      shutdownDelay: 5s
      checks:
        - name: alive
          http: {host: 127.0.0.1, port: 3000}
          checkRestart: {limit: 3, grace: 30s}

    - name: proxy
      image: nginx:1.29
      command: [nginx, -e, stderr, -c, /config/nginx.conf]
      after: [{task: app, state: Healthy}]
      ports: [{name: http, containerPort: 8080}]
      volumeMounts: [{name: config, mountPath: /config}]
      killSignal: SIGQUIT # nginx finishes its requests
      shutdownDelay: 5s
      checks:
        - name: listening
          tcp: {port: http}
        # A Readiness check holds back traffic, but not the tasks that wait for Healthy.
        - name: warm
          http: {port: http, path: /warm}
          mode: Readiness

    - name: warm-up
      hook: Poststart
      image: busybox:1.37
      command: [sh, -c, "wget -q -O /dev/null http://127.0.0.1:8080/ && touch /site/warm"]
      after: [{task: proxy, state: Healthy}]
      volumeMounts: [{name: site, mountPath: /site}]
      timeout: 1m
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
data:
  nginx.conf: |
    daemon off;
    pid /tmp/nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      server {
        listen 8080;
        location / { proxy_pass http://127.0.0.1:3000; }
      }
    }
---
apiVersion: v1
kind: Service
metadata:
  name: proxy
spec:
  selector: {app: proxy}
  ports: [{name: http, port: 80, targetPort: http}]
