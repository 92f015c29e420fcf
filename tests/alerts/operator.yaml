rule_files: [../../charts/klamm-operator/files/alerts/operator.yaml]
tests:
  - name: a healthy roll, a restart of the operator and one failed pass fire nothing
    interval: 1m
    input_series:
      - {series: 'up{job="klamm-operator"}', values: 1x10 stale _ 1x30}
      - {series: 'klamm_operator_reconciliation_errors_total{kind="KafkaCluster"}', values: 0x3 1x37}
      - {series: 'klamm_operator_resource_condition{kind="KafkaCluster", name="a", condition="Available"}', values: 1x40}
      - {series: 'klamm_operator_resource_condition{kind="KafkaCluster", name="a", condition="Ready"}', values: 0x40}
      - {series: 'klamm_operator_resource_condition{kind="KafkaCluster", name="a", condition="Stalled"}', values: 0x40}
      - {series: 'klamm_operator_roll_blocked_seconds{name="a", reason="Waiting"}', values: 0+60x10 0+60x10 0+60x10 0x7}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

  - name: the operator is gone
    interval: 1m
    promql_expr_test:
      - expr: &firing group without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="KlammOperatorDown"}', value: 1}]

  - name: resources in trouble
    interval: 1m
    input_series:
      - {series: 'up{job="klamm-operator"}', values: 1x30}
      - {series: 'klamm_operator_reconciliation_errors_total{kind="KafkaTopic"}', values: 0+1x30}
      - {series: 'klamm_operator_resource_condition{kind="KafkaCluster", name="a", condition="Available", status="False", reason="One"}', values: 0x27 stale}
      - {series: 'klamm_operator_resource_condition{kind="KafkaCluster", name="a", condition="Available", status="False", reason="Other"}', values: _x28 0x2}
      - {series: 'klamm_operator_resource_condition{kind="KafkaCluster", name="b", condition="Available", status="Unknown"}', values: 0x30}
      - {series: 'klamm_operator_resource_condition{kind="KafkaTopic", name="t", condition="Stalled", reason="Conflict"}', values: 1x30}
      - {series: 'klamm_operator_roll_blocked_seconds{name="b", reason="Waiting"}', values: 0+60x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="KlammOperatorFailing", kind="KafkaTopic"}', value: 1}
          - {labels: '{alertname="KlammClusterUnavailable", name="a"}', value: 1}
          - {labels: '{alertname="KlammResourceStalled", kind="KafkaTopic", name="t", reason="Conflict"}', value: 1}
          - {labels: '{alertname="KlammRollBlocked", name="b", reason="Waiting"}', value: 1}
