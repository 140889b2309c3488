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
