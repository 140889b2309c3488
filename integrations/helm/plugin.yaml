# Lets Helm 4 convert a chart's workloads as it installs them. It needs kubectl-alloc on PATH.
apiVersion: v1
type: postrenderer/v1
name: cadenza
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: kubectl-alloc
      args: [convert, --filename, "-"]
