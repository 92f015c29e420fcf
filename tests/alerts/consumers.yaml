rule_files: [../../charts/klamm-operator/files/alerts/consumers.yaml]
tests:
  - name: only the groups that stall or keep falling behind ever fire
    interval: 1m
    input_series:
      # It changes coordinator after six minutes, with one scrape missing.
      - {series: 'kafka_consumergroup_lag_sum{klamm_cluster="a", consumergroup="stalled", instance="0"}', values: 0+10x5 stale}
      - {series: 'kafka_consumergroup_current_offset_sum{klamm_cluster="a", consumergroup="stalled", instance="0"}', values: 50x5 stale}
      - {series: 'kafka_consumergroup_lag_sum{klamm_cluster="a", consumergroup="stalled", instance="1"}', values: _x7 70+10x53}
      - {series: 'kafka_consumergroup_current_offset_sum{klamm_cluster="a", consumergroup="stalled", instance="1"}', values: _x7 50x53}
      - {series: 'kafka_consumergroup_lag_sum{klamm_cluster="a", consumergroup="slow"}', values: 0+10x60}
      - {series: 'kafka_consumergroup_current_offset_sum{klamm_cluster="a", consumergroup="slow"}', values: 0+90x60}
      - {series: 'kafka_consumergroup_lag_sum{klamm_cluster="a", consumergroup="catching-up"}', values: 90000-10x60}
      - {series: 'kafka_consumergroup_current_offset_sum{klamm_cluster="a", consumergroup="catching-up"}', values: 0+90x60}
      # A transaction's marker leaves a lag of one for good.
      - {series: 'kafka_consumergroup_lag_sum{klamm_cluster="a", consumergroup="idle"}', values: 1x60}
      - {series: 'kafka_consumergroup_current_offset_sum{klamm_cluster="a", consumergroup="idle"}', values: 50x60}
      - {series: 'kafka_consumergroup_lag_sum{klamm_cluster="a", consumergroup="burst"}', values: 0x20 9000x2 0x37}
      - {series: 'kafka_consumergroup_current_offset_sum{klamm_cluster="a", consumergroup="burst"}', values: 0x23 9000x37}
    promql_expr_test:
      - expr: &fired group by (alertname, consumergroup) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 7m
        exp_samples: [&stalled {labels: '{alertname="KlammConsumerGroupStalled", consumergroup="stalled"}', value: 1}]
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - *stalled
          - {labels: '{alertname="KlammConsumerGroupFallingBehind", consumergroup="slow"}', value: 1}
