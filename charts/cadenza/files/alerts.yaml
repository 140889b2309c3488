groups:
  - name: cadenza
    rules:
      - alert: CadenzaHasNoLeader
        expr: absent(cadenza_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No controller leads, so no pod is made or replaced. Check the controller's pods and logs.
      - alert: CadenzaNamespaceIsUnserved
        expr: max by (namespace, name) (cadenza_namespace_unserved) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The namespace in the label "name" is missing, or lacks the controller's Role. Create it and run helm upgrade,
            or take it out of the chart value namespaces.
      - alert: CadenzaReconcilesFail
        expr: |
          sum by (namespace) (rate(cadenza_reconciles_total{result="error"}[10m]))
            / sum by (namespace) (rate(cadenza_reconciles_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of reconciles fail. The controller's log names the Allocations.
      - alert: CadenzaReconcilesAreSlow
        expr: |
          histogram_quantile(0.9, sum by (namespace, le) (rate(cadenza_reconcile_duration_seconds_bucket[10m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One reconcile in ten takes over 2 s. Check the API server's latency.
      - alert: CadenzaQueueIsBackedUp
        expr: max by (namespace) (cadenza_queue_depth) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 100 Allocations wait for the controller. Check its CPU and the API server's latency.
      - alert: CadenzaHeartbeatLost
        expr: sum by (namespace) (increase(cadenza_heartbeat_losses_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A pod lost its heartbeat. The Allocation's Events name the node.
      - alert: CadenzaWitnessVouches
        expr: max by (namespace) (cadenza_witness_vouching) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A controller cannot write to the API server. Pods with outageTolerance run on for that long if none can.
      - alert: CadenzaPodsHaveNoWitness
        expr: max by (namespace) (cadenza_allocations_unwitnessed) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A pod with outageTolerance cannot reach every controller by UDP, and would stop in an API outage.
      - alert: CadenzaFailoverWaitsForWitnesses
        expr: max by (namespace) (cadenza_allocations_waiting_for_witnesses) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A silent pod is not replaced, since none of its witnesses can be heard. Its Allocation's status says until when.
      - alert: CadenzaAllocationsLost
        expr: max by (namespace) (cadenza_allocations{phase="Lost"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An Allocation is Lost and will not be replaced. Find it with kubectl get allocations -A.
      - alert: CadenzaGatesStayShut
        expr: |
          max by (namespace) (cadenza_gates_waiting) > 0
            unless sum by (namespace) (increase(cadenza_gate_wait_seconds_count[10m])) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Gates have waited for an hour and none has opened. Each Allocation's status says for what.
  - name: cadenza-workloads
    rules:
      - alert: CadenzaCrashLoop
        expr: sum by (namespace, allocation) (increase(cadenza_allocation_restarts_total[30m])) > 3.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.allocation }} has restarted over three times in 30 minutes.
            kubectl alloc status names the task.
      - alert: CadenzaServiceIsUnready
        expr: |
          max by (namespace, allocation) (cadenza_allocation_ready{type="Service"}) == 0
            unless on (namespace, allocation) cadenza_allocation_phase{phase="Stopped"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.allocation }} has not been Ready for 15 minutes. kubectl alloc status says why."
      # A schedule keeps its last failed run after later ones have succeeded, and a set's failed proof stalls the set.
      - alert: CadenzaBatchFailed
        expr: max by (namespace, allocation) (cadenza_allocation_phase{type="Batch", phase=~"Failed|Lost", schedule="", set=""})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.allocation }} has failed. Read its logs, and then delete it or run it again."
      - alert: CadenzaRunFailed
        expr: max by (namespace, schedule) (cadenza_schedule_last_run_failed) == 1
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.namespace }}/{{ $labels.schedule }} has failed. Its status.recent says why.
      - alert: CadenzaScheduleMissed
        expr: |
          sum by (namespace, schedule) (increase(cadenza_schedule_skipped_runs_total[1h])) > 0
            or time() - min by (namespace, schedule) (cadenza_schedule_next_run_timestamp_seconds) > 15 * 60
            or max by (namespace, schedule) (cadenza_schedule_phase{phase="Stalled"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.schedule }} has skipped a time, has a run that is 15 minutes late, or is stalled.
            kubectl alloc status says which.
      - alert: CadenzaRolloutIsStalled
        expr: max by (namespace, set) (cadenza_set_phase{phase="Stalled"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.set }} is stalled or was reverted. kubectl alloc status names the replica and the task."
