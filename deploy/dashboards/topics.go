package main

var topics = board{"klamm-topics", "Topics", inCluster + `, topic=~"$topic"`,
	clusterAnd(anyOf("topic", "kafka_topic_partitions{"+inCluster+"}", "topic")), []row{
		{"Is it healthy?", []panel{
			figure("Partitions", "", "none", plain, `sum(max by (topic) (kafka_topic_partitions{}))`),
			figure("Offline", "Partitions without a leader.", "none", zeroIsGood,
				"sum("+ofPartition(`kafka_topic_partition_leader{}`)+" == bool -1)"),
			figure("Under min ISR", "Partitions that refuse writes with acks=all.", "none", zeroIsGood,
				"sum("+ofPartition(`kafka_cluster_partition_underminisr{}`)+")"),
			figure("Under-replicated", "Partitions with a replica out of sync.", "none", zeroIsBest,
				"sum("+ofPartition(`kafka_topic_partition_under_replicated_partition{}`)+")"),
			figure("Failed writes", "", "reqps", steps("green", from(0.001, "red")),
				perSecond("", `kafka_server_brokertopicmetrics_failedproducerequests_total{}`)),
			figure("Failed reads", "", "reqps", steps("green", from(0.001, "orange")),
				perSecond("", `kafka_server_brokertopicmetrics_failedfetchrequests_total{}`)),
		}},
		{"Traffic of the busiest", []panel{
			graph("Bytes in", "", "Bps", busiest(perSecond("topic", `kafka_server_brokertopicmetrics_bytesin_total{}`))),
			graph("Bytes out", "To consumers.", "Bps", busiest(perSecond("topic", `kafka_server_brokertopicmetrics_bytesout_total{}`))),
			graph("Records in", "", "cps", busiest(perSecond("topic", `kafka_server_brokertopicmetrics_messagesin_total{}`))),
		}},
		{"Storage of the largest", []panel{
			graph("Size", "Over all replicas.", "bytes", busiest(`sum by (topic) (klamm_topic_log_bytes{})`)),
			graph("Compaction backlog", "Over all replicas.", "bytes", busiest(`sum by (topic) (klamm_topic_compaction_backlog_bytes{})`)),
			graph("Stable-offset lag", "Offsets withheld from read_committed consumers.", "short",
				busiest("sum by (topic) ("+ofPartition(`kafka_cluster_partition_laststableoffsetlag{}`)+")")),
		}},
		{"Partitions", []panel{
			listing("Largest", "By the largest replica.", "bytes", "topk(100, "+ofPartition(`kafka_log_log_size{}`)+")"),
			listing("Longest", "From the log's start to the high watermark.", "offsets", "topk(100, "+
				ofPartition(`kafka_topic_partition_current_offset{} - kafka_topic_partition_oldest_offset{}`)+")"),
			listing("Replicas out of sync", "", "replicas", "topk(100, "+
				ofPartition(`kafka_topic_partition_replicas{} - kafka_topic_partition_in_sync_replica{}`)+")"),
		}},
	}}

func ofPartition(series string) string { return "max by (topic, partition) (" + series + ")" }

func busiest(byTopic string) query { return query{"{{topic}}", "topk(20, " + byTopic + ")"} }
