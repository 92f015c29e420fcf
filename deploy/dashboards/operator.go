package main

var operator = board{"klamm-operator", "Operator", `job="klamm-operator"`, nil, []row{
	{"Is it healthy?", []panel{
		figure("Running", "Operators that Prometheus can scrape.", "none", steps("red", from(1, "green")), `sum(up{})`),
		figure("Unavailable clusters", "", "none", zeroIsGood,
			`sum(1 - klamm_operator_resource_condition{kind="KafkaCluster", condition="Available"})`),
		figure("Stalled", "Resources that need a person.", "none", zeroIsGood,
			`sum(klamm_operator_resource_condition{condition="Stalled"})`),
		figure("Not ready", "Resources that differ from their spec.", "none", zeroIsBest,
			`sum(1 - klamm_operator_resource_condition{condition="Ready"})`),
		figure("Longest blocked roll", "", "s", steps("green", from(300, "orange"), from(900, "red")),
			`max(klamm_operator_roll_blocked_seconds{})`),
		figure("Failed passes", "In the last 10 minutes.", "none", zeroIsBest,
			`ceil(sum(increase(klamm_operator_reconciliation_errors_total{}[10m])))`),
	}},
	{"Resources", []panel{
		listing("Readiness", "", "not ready",
			`1 - max by (kind, namespace, name, reason) (klamm_operator_resource_condition{condition="Ready"})`),
		graph("Blocked rolls", "", "s", query{"{{namespace}}/{{name}} {{reason}}",
			`max by (namespace, name, reason) (klamm_operator_roll_blocked_seconds{})`}),
	}},
	{"Passes", []panel{
		graph("Passes", "", "ops", query{"{{kind}}", perSecond("kind", `klamm_operator_reconciliations_total{}`)}),
		graph("Failures", "", "ops", query{"{{kind}}", perSecond("kind", `klamm_operator_reconciliation_errors_total{}`)}),
		graph("Duration", "", "s", percentiles(`klamm_operator_reconciliation_duration_seconds_bucket{}`)...),
	}},
	{"Process", []panel{
		graph("CPU", "In cores.", "none", query{"{{instance}}", perSecond("instance", `process_cpu_seconds_total{}`)}),
		graph("Memory", "", "bytes", query{"{{instance}}", `process_resident_memory_bytes{}`}),
	}},
}}
