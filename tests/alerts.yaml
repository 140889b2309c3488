# promtool's tests of the chart's alert rules; `make lint` runs them.
rule_files: [../charts/cadenza/files/alerts.yaml]
tests:
  - name: a busy and healthy controller raises nothing
    interval: 1m
    input_series:
      - {series: 'cadenza_leader{pod="a"}', values: 1+0x90}
      - {series: 'cadenza_leader{pod="b"}', values: 0+0x90}
      - {series: 'cadenza_reconciles_total{result="ok"}', values: 0+100x90}
      - {series: 'cadenza_reconciles_total{result="conflict"}', values: 0+50x90}
      - {series: 'cadenza_reconciles_total{result="error"}', values: 0+1x90}
      - {series: 'cadenza_reconcile_duration_seconds_bucket{le="1"}', values: 0+150x90}
      - {series: 'cadenza_reconcile_duration_seconds_bucket{le="5"}', values: 0+151x90}
      - {series: 'cadenza_reconcile_duration_seconds_bucket{le="+Inf"}', values: 0+151x90}
      - {series: cadenza_queue_depth, values: 5+0x90}
      - {series: 'cadenza_namespace_unserved{name="shop"}', values: 0+0x90}
      - {series: cadenza_heartbeat_losses_total, values: 3+0x90}
      - {series: cadenza_witness_vouching, values: 0+0x90}
      - {series: cadenza_allocations_unwitnessed, values: 0+0x90}
      - {series: cadenza_allocations_waiting_for_witnesses, values: 0+0x90}
      - {series: 'cadenza_allocations{phase="Running"}', values: 9+0x90}
      - {series: 'cadenza_allocations{phase="Lost"}', values: 0+0x90}
      - {series: cadenza_gates_waiting, values: 2+0x90}
      - {series: cadenza_gate_wait_seconds_count, values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'cadenza_leader{pod="b"}', values: 0+0x90}
      - {series: 'cadenza_reconciles_total{result="ok"}', values: 0+100x90}
      - {series: 'cadenza_reconciles_total{result="error"}', values: 0+20x90}
      - {series: 'cadenza_reconcile_duration_seconds_bucket{le="1"}', values: 0+20x90}
      - {series: 'cadenza_reconcile_duration_seconds_bucket{le="5"}', values: 0+120x90}
      - {series: 'cadenza_reconcile_duration_seconds_bucket{le="+Inf"}', values: 0+120x90}
      - {series: cadenza_queue_depth, values: 500+0x90}
      - {series: 'cadenza_namespace_unserved{name="shop"}', values: 1+0x90}
      - {series: cadenza_heartbeat_losses_total, values: 0+0x75 1+0x15}
      - {series: cadenza_witness_vouching, values: 1+0x90}
      - {series: cadenza_allocations_unwitnessed, values: 1+0x90}
      - {series: cadenza_allocations_waiting_for_witnesses, values: 1+0x90}
      - {series: 'cadenza_allocations{phase="Lost"}', values: 1+0x90}
      - {series: cadenza_gates_waiting, values: 2+0x90}
      - {series: cadenza_gate_wait_seconds_count, values: 4+0x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="CadenzaHasNoLeader"}', value: 1}
          - {labels: '{alertname="CadenzaNamespaceIsUnserved"}', value: 1}
          - {labels: '{alertname="CadenzaReconcilesFail"}', value: 1}
          - {labels: '{alertname="CadenzaReconcilesAreSlow"}', value: 1}
          - {labels: '{alertname="CadenzaQueueIsBackedUp"}', value: 1}
          - {labels: '{alertname="CadenzaHeartbeatLost"}', value: 1}
          - {labels: '{alertname="CadenzaWitnessVouches"}', value: 1}
          - {labels: '{alertname="CadenzaPodsHaveNoWitness"}', value: 1}
          - {labels: '{alertname="CadenzaFailoverWaitsForWitnesses"}', value: 1}
          - {labels: '{alertname="CadenzaAllocationsLost"}', value: 1}
          - {labels: '{alertname="CadenzaGatesStayShut"}', value: 1}

  - name: each workload's fault raises an alert that names it, and its healthy neighbour none
    interval: 1m
    input_series:
      - {series: cadenza_leader, values: 1+0x90}
      - {series: 'cadenza_allocation_restarts_total{namespace="a", allocation="looping"}', values: 0+0.2x90}
      # An edit begins the count anew.
      - {series: 'cadenza_allocation_restarts_total{namespace="a", allocation="edited"}', values: 50+0x70 0+0x5 1+0x15}
      - {series: 'cadenza_allocation_ready{namespace="a", allocation="down", type="Service"}', values: 0+0x90}
      - {series: 'cadenza_allocation_ready{namespace="b", allocation="down", type="Service"}', values: 1+0x70 0+0x20}
      - {series: 'cadenza_allocation_ready{namespace="a", allocation="stopped", type="Service"}', values: 0+0x90}
      - {series: 'cadenza_allocation_phase{namespace="a", allocation="stopped", type="Service", phase="Stopped"}', values: 1+0x90}
      - {series: 'cadenza_allocation_ready{namespace="a", allocation="failed", type="Batch"}', values: 0+0x90}
      - {series: 'cadenza_allocation_phase{namespace="a", allocation="failed", type="Batch", phase="Failed"}', values: 1+0x90}
      - {series: 'cadenza_allocation_phase{namespace="a", allocation="mended-1", type="Batch", schedule="mended", phase="Failed"}', values: 1+0x90}
      - {series: 'cadenza_schedule_last_run_failed{namespace="a", schedule="mended"}', values: 1+0x60 0+0x30}
      - {series: 'cadenza_schedule_last_run_failed{namespace="a", schedule="failing"}', values: 1+0x90}
      - {series: 'cadenza_schedule_skipped_runs_total{namespace="a", schedule="mended"}', values: 0+0x5 1+0x85}
      - {series: 'cadenza_schedule_skipped_runs_total{namespace="a", schedule="skipping"}', values: 0+0x60 1+0x30}
      - {series: 'cadenza_schedule_next_run_timestamp_seconds{namespace="a", schedule="mended"}', values: 60+60x90}
      - {series: 'cadenza_schedule_next_run_timestamp_seconds{namespace="a", schedule="late"}', values: 3000+0x90}
      - {series: 'cadenza_schedule_phase{namespace="a", schedule="invalid", phase="Stalled"}', values: 1+0x90}
      - {series: 'cadenza_set_phase{namespace="a", set="stuck", phase="Stalled"}', values: 1+0x90}
      - {series: 'cadenza_set_phase{namespace="a", set="rolling", phase="Reconciling"}', values: 1+0x90}
    promql_expr_test:
      - expr: count without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="CadenzaCrashLoop", namespace="a", allocation="looping"}', value: 1}
          - {labels: '{alertname="CadenzaServiceIsUnready", namespace="a", allocation="down"}', value: 1}
          - {labels: '{alertname="CadenzaBatchFailed", namespace="a", allocation="failed"}', value: 1}
          - {labels: '{alertname="CadenzaRunFailed", namespace="a", schedule="failing"}', value: 1}
          - {labels: '{alertname="CadenzaScheduleMissed", namespace="a", schedule="skipping"}', value: 1}
          - {labels: '{alertname="CadenzaScheduleMissed", namespace="a", schedule="late"}', value: 1}
          - {labels: '{alertname="CadenzaScheduleMissed", namespace="a", schedule="invalid"}', value: 1}
          - {labels: '{alertname="CadenzaRolloutIsStalled", namespace="a", set="stuck"}', value: 1}
