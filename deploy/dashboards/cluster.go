package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

const inCluster = `namespace="$namespace", klamm_cluster="$cluster"`

// Outside Kubernetes there is no namespace. The variable is then empty, which matches that.
func clusterAnd(more ...*dashboard.QueryVariableBuilder) []*dashboard.QueryVariableBuilder {
	return append([]*dashboard.QueryVariableBuilder{
		oneOf("namespace", `up{klamm_cluster!=""}`, "namespace"),
		oneOf("cluster", `up{namespace="$namespace", klamm_cluster!=""}`, "klamm_cluster"),
	}, more...)
}

// A series that one node reports is taken with max: around a failover, Prometheus may have it from two.
var cluster = board{"klamm-cluster", "Cluster", inCluster, clusterAnd(), []row{
	{"Is it healthy?", []panel{
		figure("Brokers", "Brokers that serve clients.", "none", plain, `max(kafka_brokers{})`),
		figure("Nodes down", "Nodes that Prometheus cannot scrape.", "none", zeroIsBest, `sum(1 - up{})`),
		figure("Active controllers", "Without one, no failed leader is replaced.", "none", exactlyOne,
			`sum(kafka_controller_kafkacontroller_activecontrollercount{})`),
		figure("Offline", "Partitions without a leader.", "none", zeroIsGood,
			`max(kafka_controller_kafkacontroller_offlinepartitionscount{})`),
		figure("Under min ISR", "Partitions that refuse writes with acks=all.", "none", zeroIsGood,
			`sum(kafka_server_replicamanager_underminisrpartitioncount{})`),
		figure("Under-replicated", "Partitions with a replica out of sync. Usual during a roll.", "none", zeroIsBest,
			`sum(kafka_server_replicamanager_underreplicatedpartitions{})`),
		figure("Unclean elections", "Elections in the last hour that may have lost records.", "none", zeroIsGood,
			`ceil(sum(increase(kafka_controller_controllerstats_uncleanleaderelections_total{}[1h])))`),
		figure("Fullest disk", "", "percentunit", steps("green", from(0.85, "orange"), from(0.95, "red")),
			`max(1 - klamm_disk_free_bytes{} / klamm_disk_size_bytes{})`),
	}},
	{"Traffic", []panel{
		graph("Bytes", "Record bytes, as compressed.", "Bps",
			query{"from producers", perSecond("", `kafka_server_brokertopicmetrics_bytesin_total{}`)},
			query{"to consumers", perSecond("", `kafka_server_brokertopicmetrics_bytesout_total{}`)},
			query{"to followers", perSecond("", `klamm_topic_replication_bytes_total{}`)}),
		graph("Records in", "", "cps",
			query{"{{instance}}", perSecond("instance", `kafka_server_brokertopicmetrics_messagesin_total{}`)}),
		graph("Connections", "From clients and followers.", "none",
			query{"{{instance}}", `kafka_server_socket_server_metrics_connection_count{}`}),
	}},
	{"Requests", []panel{
		graph("Requests", "", "reqps", query{"{{api}}", perSecond("api", `klamm_requests_total{}`) + " > 0"}),
		graph("Errors", "Replies with an error. Clients retry many of them unseen.", "reqps",
			query{"{{api}} {{error}}", perSecond("api, error", `klamm_request_errors_total{}`)}),
	}},
	{"", []panel{
		graph("Produce latency", "With the wait for replicas.", "s",
			percentiles(`klamm_request_duration_seconds_bucket{api="Produce"}`)...),
		graph("Fetch latency", "With the wait for records, so an idle topic shows the client's fetch.max.wait.ms.", "s",
			percentiles(`klamm_request_duration_seconds_bucket{api="Fetch"}`)...),
		graph("Other APIs, p99", "", "s", query{"{{api}}", "histogram_quantile(0.99, " +
			perSecond("api, le", `klamm_request_duration_seconds_bucket{api!~"Produce|Fetch"}`) + ") > 0"}),
	}},
	{"Replication", []panel{
		graph("Leaders", "", "none", query{"{{instance}}", `kafka_server_replicamanager_leadercount{}`}),
		graph("Replicas", "", "none", query{"{{instance}}", `kafka_server_replicamanager_partitioncount{}`}),
		graph("Replicas out of sync", "By the broker that holds them.", "none",
			query{"broker {{broker}}", `max by (broker) (klamm_broker_replicas_out_of_sync{})`}),
	}},
	{"", []panel{
		graph("ISR changes and elections", "", "ops",
			query{"ISR shrinks", perSecond("", `kafka_server_replicamanager_isrshrinks_total{}`)},
			query{"ISR expansions", perSecond("", `kafka_server_replicamanager_isrexpands_total{}`)},
			query{"leaders elected", perSecond("", `klamm_leader_elections_total{}`)}),
		graph("Partitions moving", "", "none", query{"moving", `max(klamm_partitions_moving{})`}),
		graph("Left to move", "Of the moves that are running.", "bytes", query{"left", `sum(klamm_move_remaining_bytes{})`}),
	}},
	{"Metadata quorum", []panel{
		listing("Members", "", "term", `sum by (instance, current_state) (kafka_server_raftmetrics_current_state{} `+
			`* on (instance) group_left () kafka_server_raftmetrics_current_epoch{})`),
		graph("Term", "Each election raises it.", "none", query{"{{instance}}", `kafka_server_raftmetrics_current_epoch{}`}),
		graph("Voters' lag", "Committed entries that each lacks.", "none",
			query{"node {{voter}}", `max by (voter) (klamm_quorum_voter_lag{})`}),
	}},
	{"Transactions", []panel{
		graph("Open transactions", "Once for each partition written to.", "none",
			query{"{{instance}}", `klamm_open_transactions{}`}),
		graph("Stable-offset lag", "Offsets withheld from read_committed consumers.", "short",
			query{"{{instance}}", `klamm_stable_offset_lag{}`}),
	}},
	{"Machines", []panel{
		graph("CPU", "In cores.", "none", query{"{{instance}}", perSecond("instance", `process_cpu_seconds_total{}`)}),
		graph("Memory", "Resident, without the page cache.", "bytes", query{"{{instance}}", `process_resident_memory_bytes{}`}),
		graph("Open files", "Of the limit.", "percentunit", query{"{{instance}}", `process_open_fds{} / process_max_fds{}`}),
	}},
	{"", []panel{
		graph("Disk used", "", "percentunit", query{"{{instance}}", `1 - klamm_disk_free_bytes{} / klamm_disk_size_bytes{}`}),
		graph("Disk traffic", "", "Bps",
			query{"{{instance}} reads", perSecond("instance", `kafka_server_kafkaserver_linux_disk_read_bytes{}`)},
			query{"{{instance}} writes", perSecond("instance", `kafka_server_kafkaserver_linux_disk_write_bytes{}`)}),
		graph("Flush latency", "Making a log durable.", "s", percentiles(`klamm_log_flush_duration_seconds_bucket{}`)...),
	}},
}}
