# Specs that are refused. Each row is [the spec, the field to blame, words of the remedy].
# A task with no image is given one. The API server blames a whole list where it cannot name an entry.

atApply:
- [{tasks: []}, spec.tasks, add a task with no hook]
- [{tasks: [{name: a, hook: Prestart}]}, spec.tasks, add a task with no hook]
- [{tasks: [{name: a, leader: true}, {name: b, leader: true}]}, spec.tasks, "remove leader: true"]
- [{tasks: [{name: a}, {name: a}]}, spec.tasks, give each its own]
- [{tasks: [{name: cadenza}]}, "spec.tasks[0].name", rename the task]
- [{tasks: [{name: My_Task}]}, "spec.tasks[0].name", use lower-case letters]
- [{tasks: [{name: a, image: ""}]}, "spec.tasks[0].image", name the image]
- [{tasks: [{name: a, sidecar: true}]}, "spec.tasks[0].sidecar", "add hook: Prestart"]
- [{tasks: [{name: a, killSignal: SIGNOPE}]}, "spec.tasks[0].killSignal", such as SIGTERM]
- [{tasks: [{name: a, timeout: 1m}]}, spec.tasks, task a is not meant to end]
- [{type: Batch, tasks: [{name: a}, {name: b, hook: Prestart, sidecar: true, timeout: 1m}]}, spec.tasks, task b is not meant]
- [{restart: {mode: Delay}, tasks: [{name: a, restart: {attempts: 0}}]}, spec.tasks, "allow 1, or use mode Fail"]
- [{tasks: [{name: a, env: [{name: CADENZA_EPOCH, value: "1"}]}]}, "spec.tasks[0].env[0].name", remove or rename it]
- - {pod: {volumes: [{name: v}]}, tasks: [{name: a, volumeMounts: [{name: v, mountPath: /.cadenza/x}]}]}
  - spec.tasks[0].volumeMounts[0].mountPath
  - choose another path

# Poststop
- [{tasks: [{name: a}, {name: b, hook: Poststop, sidecar: true}]}, "spec.tasks[1].sidecar", remove sidecar]
- [{tasks: [{name: a}, {name: b, hook: Poststop, leader: true}]}, "spec.tasks[1].leader", remove leader]
- [{tasks: [{name: a}, {name: b, hook: Poststop, after: [{task: a, state: Started}]}]}, "spec.tasks[1].after", remove after]
- [{tasks: [{name: a}, {name: b, hook: Poststop, checks: [{name: c, tcp: {port: 1}}]}]}, "spec.tasks[1].checks", remove checks]
- - {tasks: [{name: a}, {name: b, hook: Poststop, waitFor: [{apiVersion: v1, kind: Pod, name: p}]}]}
  - spec.tasks[1].waitFor
  - remove waitFor

# Fields that Cadenza owns
- [{tasks: [{name: a, restartPolicyRules: [{action: Restart}]}]}, "spec.tasks[0].restartPolicyRules", use restart]
- [{tasks: [{name: a, restartPolicy: Always}]}, "spec.tasks[0].restartPolicy", use restart]
- [{pod: {containers: [{name: c}]}, tasks: [{name: a}]}, spec.pod.containers, under spec.tasks]
- [{pod: {initContainers: [{name: c}]}, tasks: [{name: a}]}, spec.pod.initContainers, "state: Succeeded"]
- [{pod: {ephemeralContainers: [{name: c}]}, tasks: [{name: a}]}, spec.pod.ephemeralContainers, use kubectl debug]
- [{pod: {restartPolicy: Never}, tasks: [{name: a}]}, spec.pod.restartPolicy, use spec.type]
- [{pod: {nodeName: node}, tasks: [{name: a}]}, spec.pod.nodeName, use nodeSelector]
- [{pod: {labels: {cadenza.dev/epoch: "1"}}, tasks: [{name: a}]}, spec.pod.labels, use another prefix]
- [{pod: {annotations: {cadenza.dev/x: z}}, tasks: [{name: a}]}, spec.pod.annotations, use another prefix]
- [{pod: {volumes: [{name: cadenza-x}]}, tasks: [{name: a}]}, "spec.pod.volumes[0].name", rename it]

# Durations
- [{disconnect: {stopAfter: 0s}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 5s]
- [{disconnect: {stopAfter: 0}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 5s]
- [{disconnect: {stopAfter: -1m}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 5s]
- [{disconnect: {stopAfter: 4999ms}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 5s]
- [{disconnect: {stopAfter: soon}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 5s]
- [{disconnect: {stopAfter: ""}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 5s]
- [{disconnect: {stopAfter: 5s, grace: 0s}, tasks: [{name: a}]}, spec.disconnect.grace, at least 1s]
- [{disconnect: {stopAfter: 9s, outageTolerance: 1h}, tasks: [{name: a}]}, spec.disconnect.stopAfter, at least 10s with]
- [{disconnect: {stopAfter: 1m, outageTolerance: 60s}, tasks: [{name: a}]}, spec.disconnect.outageTolerance, or remove it]
- [{disconnect: {stopAfter: 1m, outageTolerance: ever}, tasks: [{name: a}]}, spec.disconnect.outageTolerance, at least 10s]
- [{tasks: [{name: a, killTimeout: -1s}]}, "spec.tasks[0].killTimeout", at least 0s]
- [{tasks: [{name: a, shutdownDelay: 99999999999h}]}, "spec.tasks[0].shutdownDelay", at most 8760h]
- [{reschedule: {delay: 1m, maxDelay: 1s}, tasks: [{name: a}]}, spec.reschedule.maxDelay, "raise it, or lower delay"]

# after
- [{tasks: [{name: a, after: [{task: b, state: Started}]}]}, spec.tasks, "for b, which is not a task; name one"]
- [{tasks: [{name: a, after: [{task: a, state: Started}]}]}, spec.tasks, name another task]
- [{tasks: [{name: a, after: [{task: b, state: Started}]}, {name: b, hook: Poststop}]}, spec.tasks, remove that entry]
- [{tasks: [{name: a, after: [{task: b, state: Succeeded}]}, {name: b}]}, spec.tasks, never succeeds; use state Started]
- [{tasks: [{name: a, after: [{task: b, state: Healthy}]}, {name: b}]}, spec.tasks, no Healthiness check]
- - {type: Batch, tasks: [{name: a, after: [{task: b, state: Succeeded}]}, {name: b, leader: true}]}
  - spec.tasks
  - task a waits in after for b, the leader
- - {tasks: [{name: a, after: [{task: b, state: Healthy}]}, {name: b, hook: Prestart, checks: [{name: c, tcp: {port: 1}}]}]}
  - spec.tasks
  - use state Succeeded
- - {tasks: [{name: a}, {name: b, hook: Prestart, after: [{task: a, state: Started}]}]}
  - spec.tasks
  - b -> a -> b (an earlier stage); remove an entry

# Checks
- [{tasks: [{name: a, checks: [{name: c}]}]}, "spec.tasks[0].checks[0]", exactly one of http]
- [{tasks: [{name: a, checks: [{name: c, tcp: {port: 1}, grpc: {port: 1}}]}]}, "spec.tasks[0].checks[0]", split the check]
- [{tasks: [{name: a, checks: [{name: c, tcp: {port: 1}}, {name: c, tcp: {port: 2}}]}]}, "spec.tasks[0].checks", give each]
- [{tasks: [{name: a, checks: [{name: c, tcp: {port: 65536}}]}]}, "spec.tasks[0].checks[0].tcp.port", to 65535]
- [{tasks: [{name: a, checks: [{name: c, tcp: {port: 1}, interval: 0s}]}]}, "spec.tasks[0].checks[0].interval", at least 100ms]
- [{tasks: [{name: a, checks: [{name: c, http: {port: 1, path: up}}]}]}, "spec.tasks[0].checks[0].http.path", start with /]
- [{tasks: [{name: a, checks: [{name: c, http: {port: 1, tls: {}}}]}]}, "spec.tasks[0].checks[0].http.tls", "scheme: HTTPS"]
- - {tasks: [{name: a, checks: [{name: c, http: {port: 1, headers: [{name: A, value: "1\r\nB: 2"}]}}]}]}
  - spec.tasks[0].checks[0].http.headers[0].value
  - write it on one line
- - {tasks: [{name: a, checks: [{name: c, http: {port: 1, headers: [{name: "A\nB", value: "2"}]}}]}]}
  - spec.tasks[0].checks[0].http.headers[0].name
  - use letters
- - {tasks: [{name: a, checks: [{name: c, tcp: {port: 1}, mode: Readiness, checkRestart: {limit: 1}}]}]}
  - spec.tasks[0].checks[0].checkRestart
  - "use mode: Healthiness"

# Probes, hooks and onChange
- [{tasks: [{name: a, livenessProbe: {periodSeconds: 1}}]}, "spec.tasks[0].livenessProbe", exactly one of httpGet]
- [{tasks: [{name: a, lifecycle: {preStop: {tcpSocket: {port: 1}}}}]}, "spec.tasks[0].lifecycle.preStop", exactly one of exec]
- [{tasks: [{name: a}, {name: b, hook: Poststop, livenessProbe: {grpc: {port: 1}}}]}, "spec.tasks[1].livenessProbe", set timeout]
- [{tasks: [{name: a, onChange: [{path: /a}]}]}, "spec.tasks[0].onChange[0]", either signal or restart]
- [{tasks: [{name: a, onChange: [{path: /a, signal: HUP, restart: true}]}]}, "spec.tasks[0].onChange[0]", keep one]
- [{tasks: [{name: a, onChange: [{path: /a, signal: RELOAD}]}]}, "spec.tasks[0].onChange[0].signal", such as SIGTERM]
- - {tasks: [{name: a, after: [{task: b, state: Healthy}]}, {name: b, livenessProbe: {grpc: {port: 1}}}]}
  - spec.tasks
  - startupProbe or readinessProbe

# Resources
- [{reserve: Peak, pod: {resources: {limits: {cpu: 1}}}, tasks: [{name: a}]}, spec.reserve, remove pod.resources]

# Gates
- [{waitFor: [{apiVersion: a/b/c, kind: Pod, name: p}], tasks: [{name: a}]}, "spec.waitFor[0].apiVersion", such as v1]
- [{waitFor: [{apiVersion: v1, kind: pods/log, name: p}], tasks: [{name: a}]}, "spec.waitFor[0].kind", such as Deployment]
- [{waitFor: [{apiVersion: v1, kind: Pod, name: pod/p}], tasks: [{name: a}]}, "spec.waitFor[0].name", the name alone]
- - {waitFor: [{apiVersion: v1, kind: Pod, name: p, until: Exists, condition: {type: Ready}}], tasks: [{name: a}]}
  - spec.waitFor[0]
  - use a gate for each

inCondition:
- - tasks:
    - {name: a, after: [{task: b, state: Started}]}
    - {name: b, after: [{task: c, state: Started}]}
    - {name: c, after: [{task: a, state: Started}]}
  - spec.tasks[2].after[0]
  - c -> a -> b -> c; remove an entry
- [{tasks: [{name: a, checks: [{name: c, tcp: {port: web}}]}]}, "spec.tasks[0].checks[0].tcp.port", add it to ports]
- [{tasks: [{name: a, checks: [{name: c, tcp: {port: 1, host: "a:1"}}]}]}, "spec.tasks[0].checks[0].tcp.host", no scheme]
- [{tasks: [{name: a, resources: {limits: {cpu: {}}}}]}, "spec.tasks[0].resources.limits.cpu", such as 0.5]
- [{tasks: [{name: a, volumeMounts: [{name: v, mountPath: /v}]}]}, "spec.tasks[0].volumeMounts[0].name", spec.pod.volumes]
- [{pod: {labels: {app: two words}}, tasks: [{name: a}]}, spec.pod.labels.app, at most 63 letters]
- - {waitFor: [{apiVersion: v1, kind: Pod, name: p, jsonPath: {path: "{.status"}}], tasks: [{name: a}]}
  - spec.waitFor[0].jsonPath.path
  - as for kubectl wait
- [{tasks: [{name: a, livenessProbe: {grpc: {port: 1}, successThreshold: 2}}]}, "spec.tasks[0].livenessProbe.successThreshold", must be 1]
- [{tasks: [{name: a, startupProbe: {grpc: {port: 1}, periodSeconds: -1}}]}, "spec.tasks[0].startupProbe.periodSeconds", 0 or more]
- [{tasks: [{name: a, startupProbe: {httpGet: {port: web}}}]}, "spec.tasks[0].startupProbe.httpGet.port", add it to ports]
- [{tasks: [{name: a, startupProbe: {httpGet: {port: 1, scheme: https}}}]}, "spec.tasks[0].startupProbe.httpGet.scheme", "HTTP, HTTPS"]
- - {tasks: [{name: a, readinessProbe: {grpc: {port: 1}}, checks: [{name: readiness, tcp: {port: 1}}]}]}
  - spec.tasks[0].checks[0].name
  - rename the check
- [{tasks: [{name: a, killSignal: INT, lifecycle: {stopSignal: SIGQUIT}}]}, "spec.tasks[0].lifecycle.stopSignal", remove one]
- [{supervisor: {resources: {limits: {memory: 4Mi}}}, tasks: [{name: a}]}, spec.supervisor.resources.limits.memory, at least 16Mi]
