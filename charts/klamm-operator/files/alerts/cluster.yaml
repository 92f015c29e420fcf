# Prometheus rules for Klamm's nodes. Each target needs the label klamm_cluster, which also keeps these rules
# away from an Apache Kafka whose series have the same names.
groups:
  - name: klamm-cluster
    rules:
      - alert: KlammNoActiveController
        expr: |
          group by (namespace, klamm_cluster) (up{klamm_cluster!=""})
          unless
          sum by (namespace, klamm_cluster) (kafka_controller_kafkacontroller_activecontrollercount) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.klamm_cluster }} does not have exactly one active controller.
          runbook_url: docs/runbook.md#klammnoactivecontroller

      - alert: KlammPartitionsOffline
        expr: max by (namespace, klamm_cluster) (kafka_controller_kafkacontroller_offlinepartitionscount{klamm_cluster!=""}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of cluster {{ $labels.klamm_cluster }} have no leader."
          runbook_url: docs/runbook.md#klammpartitionsoffline

      - alert: KlammPartitionsUnderMinIsr
        expr: sum by (namespace, klamm_cluster) (kafka_server_replicamanager_underminisrpartitioncount{klamm_cluster!=""}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of cluster {{ $labels.klamm_cluster }} refuse writes with acks=all."
          runbook_url: docs/runbook.md#klammpartitionsunderminisr

      # The first term is for a controller whose first scrape already counts one.
      - alert: KlammUncleanElection
        expr: |
          group by (namespace, klamm_cluster) (
            (
              kafka_controller_controllerstats_uncleanleaderelections_total{klamm_cluster!=""} > 0
              and time() - process_start_time_seconds < 900
            )
            or increase(kafka_controller_controllerstats_uncleanleaderelections_total{klamm_cluster!=""}[15m]) > 0
          )
        labels: {severity: critical}
        annotations:
          summary: Cluster {{ $labels.klamm_cluster }} has elected leaders that may lack acknowledged records.
          runbook_url: docs/runbook.md#klammuncleanelection

      # By broker, so that a roll of any length stays quiet while each broker is back in time.
      - alert: KlammReplicasOutOfSync
        expr: max by (namespace, klamm_cluster, broker) (klamm_broker_replicas_out_of_sync) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Broker {{ $labels.broker }} of cluster {{ $labels.klamm_cluster }} has {{ $value }} replicas out of sync.
          runbook_url: docs/runbook.md#klammreplicasoutofsync

      - alert: KlammNodeDown
        expr: max by (namespace, klamm_cluster, instance) (up{klamm_cluster!=""}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of cluster {{ $labels.klamm_cluster }} cannot be scraped."
          runbook_url: docs/runbook.md#klammnodedown

      - alert: KlammDataFolderOffline
        expr: max by (namespace, klamm_cluster, instance) (kafka_log_logmanager_offlinelogdirectorycount{klamm_cluster!=""}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of cluster {{ $labels.klamm_cluster }} cannot reach its data folder."
          runbook_url: docs/runbook.md#klammdatafolderoffline

      # Of the room that records may use, which is the disk less its reserve.
      - record: klamm:disk_room:ratio
        expr: |
          min by (namespace, klamm_cluster, instance) (
            clamp_min(klamm_disk_free_bytes - klamm_disk_reserve_bytes, 0)
            / (klamm_disk_size_bytes - klamm_disk_reserve_bytes)
          )

      - alert: KlammDiskLow
        expr: klamm:disk_room:ratio < 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of cluster {{ $labels.klamm_cluster }} has {{ $value | humanizePercentage }} of its disk left."
          runbook_url: docs/runbook.md#klammdisklow

      - alert: KlammDiskNearlyFull
        expr: |
          klamm:disk_room:ratio < 0.05
          or (klamm:disk_room:ratio < 0.3 and predict_linear(klamm:disk_room:ratio[1h], 4 * 3600) < 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.instance }} of cluster {{ $labels.klamm_cluster }} is nearly full, or will be within 4 hours.
          runbook_url: docs/runbook.md#klammdisknearlyfull

      - record: klamm:partition_first_unstable_offset:max
        expr: max by (namespace, klamm_cluster, topic, partition) (klamm_partition_first_unstable_offset)

      # Together, the offset and the wait outlast the default transaction.max.timeout.ms.
      - alert: KlammTransactionHanging
        expr: klamm:partition_first_unstable_offset:max == klamm:partition_first_unstable_offset:max offset 15m
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A transaction has held up {{ $labels.topic }}-{{ $labels.partition }} of cluster {{ $labels.klamm_cluster }} for 20 minutes.
          runbook_url: docs/runbook.md#klammtransactionhanging

      - alert: KlammCertificateExpiring
        expr: |
          min by (namespace, klamm_cluster, listener) (
            (klamm_certificate_not_after_timestamp_seconds - time())
            / (klamm_certificate_not_after_timestamp_seconds - klamm_certificate_not_before_timestamp_seconds)
          ) < 0.15
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Listener {{ $labels.listener }} of cluster {{ $labels.klamm_cluster }} serves a certificate near the end of its life.
          runbook_url: docs/runbook.md#klammcertificateexpiring

      - alert: KlammCertificateRefused
        expr: max by (namespace, klamm_cluster, listener) (klamm_certificate_reload_failing) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Listener {{ $labels.listener }} of cluster {{ $labels.klamm_cluster }} cannot use its new certificate files.
          runbook_url: docs/runbook.md#klammcertificaterefused
