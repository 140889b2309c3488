apiVersion: v2
name: cadenza
description: Runs a pod's containers in lifecycle order, and never twice at once
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
keywords: [lifecycle, operator, nomad]
