# The chart's values for the demo and the tests.
image: {repository: cadenza.local/cadenza, tag: dev, pullPolicy: Never}
# Off the workers, which tests cut off and restart.
nodeSelector: {node-role.kubernetes.io/control-plane: ""}
tolerations: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
