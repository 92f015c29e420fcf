# promtool test rules tests/alerts/*.yaml
# ALERTS lists all that fire, so an alert too many fails a test as well.
rule_files: [../../charts/klamm-operator/files/alerts/cluster.yaml]
tests:
  - name: a roll of 24 minutes, with a replica out of sync throughout, fires nothing
    interval: 1m
    input_series:
      - {series: 'up{klamm_cluster="a", instance="0"}', values: 1 0x2 1x30}
      - {series: 'up{klamm_cluster="a", instance="1"}', values: 1x8 0x2 1x22}
      - {series: 'up{klamm_cluster="a", instance="2"}', values: 1x16 0x2 1x14}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{klamm_cluster="a", instance="2"}', values: 1x16 stale _x2 0x14}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{klamm_cluster="a", instance="0"}', values: 0x17 1x16}
      - {series: 'klamm_broker_replicas_out_of_sync{klamm_cluster="a", broker="0"}', values: 0 9x7 0x24}
      - {series: 'klamm_broker_replicas_out_of_sync{klamm_cluster="a", broker="1"}', values: 0x8 9x7 0x16}
      - {series: 'klamm_broker_replicas_out_of_sync{klamm_cluster="a", broker="2"}', values: 0x16 9x7 0x8}
    promql_expr_test:
      - expr: group by (alertname, alertstate) (count_over_time(ALERTS[30m]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="KlammNodeDown", alertstate="pending"}', value: 1}
          - {labels: '{alertname="KlammNoActiveController", alertstate="pending"}', value: 1}
          - {labels: '{alertname="KlammReplicasOutOfSync", alertstate="pending"}', value: 1}

  - name: no controller, two controllers and no series page; a healthy cluster and an Apache Kafka do not
    interval: 1m
    input_series:
      - {series: 'up{namespace="n", klamm_cluster="none"}', values: 1x3}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{namespace="n", klamm_cluster="none"}', values: 0x3}
      - {series: 'up{klamm_cluster="two"}', values: 1x3}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{klamm_cluster="two", instance="0"}', values: 1x3}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{klamm_cluster="two", instance="1"}', values: 1x3}
      - {series: 'up{klamm_cluster="silent"}', values: 0x3}
      - {series: 'up{namespace="other", klamm_cluster="none"}', values: 1x3}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{namespace="other", klamm_cluster="none"}', values: 1x3}
      - {series: 'up{job="kafka"}', values: 0x3}
      - {series: 'kafka_controller_kafkacontroller_offlinepartitionscount{job="kafka"}', values: 5x3}
      - {series: 'kafka_server_replicamanager_underminisrpartitioncount{job="kafka"}', values: 5x3}
    promql_expr_test:
      - expr: &firing group without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="KlammNoActiveController", namespace="n", klamm_cluster="none"}', value: 1}
          - {labels: '{alertname="KlammNoActiveController", klamm_cluster="two"}', value: 1}
          - {labels: '{alertname="KlammNoActiveController", klamm_cluster="silent"}', value: 1}

  - name: a broker that stays away
    interval: 1m
    input_series:
      - {series: 'up{klamm_cluster="a", instance="1"}', values: 0x10}
      - {series: 'kafka_controller_kafkacontroller_activecontrollercount{klamm_cluster="a"}', values: 1x10}
      - {series: 'kafka_controller_kafkacontroller_offlinepartitionscount{klamm_cluster="a"}', values: 2x10}
      - {series: 'kafka_server_replicamanager_underminisrpartitioncount{klamm_cluster="a", instance="0"}', values: 3x10}
      - {series: 'kafka_server_replicamanager_underminisrpartitioncount{klamm_cluster="a", instance="2"}', values: 4x10}
      - {series: 'klamm_broker_replicas_out_of_sync{klamm_cluster="a", broker="1"}', values: 9x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: [&offline {labels: '{alertname="KlammPartitionsOffline", klamm_cluster="a"}', value: 1}]
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - *offline
          - {labels: '{alertname="KlammPartitionsUnderMinIsr", klamm_cluster="a"}', value: 1}
          - {labels: '{alertname="KlammNodeDown", klamm_cluster="a", instance="1"}', value: 1}
          - {labels: '{alertname="KlammReplicasOutOfSync", klamm_cluster="a", broker="1"}', value: 1}
    alert_rule_test:
      - alertname: KlammPartitionsUnderMinIsr
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, klamm_cluster: a}
            exp_annotations:
              summary: 7 partitions of cluster a refuse writes with acks=all.
              runbook_url: docs/runbook.md#klammpartitionsunderminisr

  - name: an unclean election pages for a while, also one before the first scrape
    interval: 1m
    input_series:
      - {series: 'kafka_controller_controllerstats_uncleanleaderelections_total{klamm_cluster="seen"}', values: 0 0 1x30}
      - {series: 'kafka_controller_controllerstats_uncleanleaderelections_total{klamm_cluster="early"}', values: 1x32}
      - {series: 'process_start_time_seconds{klamm_cluster="early"}', values: 0x32}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="KlammUncleanElection", klamm_cluster="seen"}', value: 1}
          - {labels: '{alertname="KlammUncleanElection", klamm_cluster="early"}', value: 1}
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: disks that are low, down to their reserve, filling fast, fine, and gone
    interval: 1m
    input_series:
      - {series: 'klamm_disk_size_bytes{instance="low"}', values: 1100x60}
      - {series: 'klamm_disk_reserve_bytes{instance="low"}', values: 100x60}
      - {series: 'klamm_disk_free_bytes{instance="low"}', values: 200x60}
      - {series: 'klamm_disk_size_bytes{instance="full"}', values: 1100x60}
      - {series: 'klamm_disk_reserve_bytes{instance="full"}', values: 100x60}
      - {series: 'klamm_disk_free_bytes{instance="full"}', values: 100x60}
      - {series: 'klamm_disk_size_bytes{instance="filling"}', values: 1100x60}
      - {series: 'klamm_disk_reserve_bytes{instance="filling"}', values: 100x60}
      - {series: 'klamm_disk_free_bytes{instance="filling"}', values: 500-3x60}
      - {series: 'klamm_disk_size_bytes{instance="fine"}', values: 1100x60}
      - {series: 'klamm_disk_reserve_bytes{instance="fine"}', values: 100x60}
      - {series: 'klamm_disk_free_bytes{instance="fine"}', values: 300x60}
      - {series: 'kafka_log_logmanager_offlinelogdirectorycount{klamm_cluster="a", instance="gone"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="KlammDiskLow", instance="low"}', value: 1}
          - {labels: '{alertname="KlammDiskLow", instance="full"}', value: 1}
          - {labels: '{alertname="KlammDiskNearlyFull", instance="full"}', value: 1}
          - {labels: '{alertname="KlammDiskNearlyFull", instance="filling"}', value: 1}
          - {labels: '{alertname="KlammDataFolderOffline", klamm_cluster="a", instance="gone"}', value: 1}

  - name: a transaction hangs through a change of leader; those that end in time do not count
    interval: 1m
    input_series:
      - {series: 'klamm_partition_first_unstable_offset{topic="hung", partition="0", instance="0"}', values: 7x9 stale}
      - {series: 'klamm_partition_first_unstable_offset{topic="hung", partition="0", instance="1"}', values: _x10 7x15}
      - {series: 'klamm_partition_first_unstable_offset{topic="busy", partition="0"}', values: 7+5x25}
      - {series: 'klamm_partition_first_unstable_offset{topic="slow", partition="0"}', values: 7x15 9x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 21m
        exp_samples: [{labels: '{alertname="KlammTransactionHanging", topic="hung", partition="0"}', value: 1}]

  - name: a certificate is measured against its own lifetime
    interval: 1m
    input_series:
      - {series: 'klamm_certificate_not_before_timestamp_seconds{listener="HOURLY"}', values: 0x60}
      - {series: 'klamm_certificate_not_after_timestamp_seconds{listener="HOURLY"}', values: 3600x60}
      - {series: 'klamm_certificate_not_before_timestamp_seconds{listener="OLD"}', values: -7000000x60}
      - {series: 'klamm_certificate_not_after_timestamp_seconds{listener="OLD"}', values: 700000x60}
      - {series: 'klamm_certificate_reload_failing{listener="OLD"}', values: 1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="KlammCertificateExpiring", listener="OLD"}', value: 1}
          - {labels: '{alertname="KlammCertificateRefused", listener="OLD"}', value: 1}
