package main

const (
	lagByTopic = `max by (consumergroup, topic) (kafka_consumergroup_lag_sum{})`
	offsets    = `max by (consumergroup, topic) (kafka_consumergroup_current_offset_sum{})`
	members    = `max by (consumergroup) (kafka_consumergroup_members{})`
	groupTopic = "{{consumergroup}} on {{topic}}"
)

var groups = board{"klamm-groups", "Consumer groups", inCluster + `, consumergroup=~"$group"`,
	clusterAnd(anyOf("group", "kafka_consumergroup_members{"+inCluster+"}", "consumergroup")), []row{
		{"Is it healthy?", []panel{
			figure("Groups", "", "none", plain, "count("+members+")"),
			figure("Total lag", "Offsets between what is committed and the high watermarks.", "short", plain, "sum("+lagByTopic+")"),
			figure("Stalled", "Topics on which a group has committed nothing for 5 minutes, while its lag grew.", "none", zeroIsGood,
				"sum((changes("+offsets+"[5m:]) == bool 0) * (delta("+lagByTopic+"[5m:]) > bool 0))"),
			figure("Without members", "They keep their offsets, and their lag is still reported.", "none", zeroIsBest,
				"sum("+members+" == bool 0)"),
		}},
		{"Lag", []panel{
			graph("Lag of the furthest behind", "", "short", query{groupTopic, "topk(20, " + lagByTopic + ")"}),
			graph("Offsets committed by the busiest", "", "cps",
				query{groupTopic, "topk(20, max by (consumergroup, topic) " +
					`(clamp_min(deriv(kafka_consumergroup_current_offset_sum{}[$__rate_interval]), 0)))`}),
		}},
		{"Details", []panel{
			listing("Partitions furthest behind", "-1 means that nothing is committed.", "lag",
				`topk(100, max by (consumergroup, topic, partition) (kafka_consumergroup_lag{}))`),
			listing("Groups", "", "members", `max by (consumergroup, state) (klamm_consumergroup_state{} `+
				`* on (instance, consumergroup) group_left () kafka_consumergroup_members{})`),
			graph("Groups by state", "", "none",
				query{"{{state}}", `count by (state) (max by (consumergroup, state) (klamm_consumergroup_state{}))`}),
		}},
	}}
