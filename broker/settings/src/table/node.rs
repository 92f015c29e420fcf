//! A node's own settings.

use super::{ANY_INT, ANY_LONG, entries, int, long, setting};
use crate::setting::Kind::{AddressLimits, Boolean, Int, List, ListOf, OneOf, Short, Text};
use crate::setting::Setting;

entries! { Setting:
    PROCESS_ROLES = setting("process.roles", ListOf(&["broker", "controller"]),
        "Required. A broker holds partitions and serves clients; a controller keeps the cluster's metadata.");
    NODE_ID = setting("node.id", int(0),
        "Required. This node's id, unique in the cluster and fixed for the life of its data folder.");
    BROKER_ID = setting("broker.id", ANY_INT, "Another name for `node.id`.").or("-1");
    BROKER_RACK = setting("broker.rack", Text, "This node's rack or zone. A partition's replicas are spread over racks.");
    LOG_DIRS = setting("log.dirs", List, "The data folder. More than one is refused.");
    LOG_DIR = setting("log.dir", List, "The data folder, where `log.dirs` is not set.").or("/tmp/kafka-logs");

    LISTENERS = setting("listeners", List,
        "Where to listen, each as `NAME://HOST:PORT`. An empty host means every interface.").or("PLAINTEXT://:9092");
    ADVERTISED_LISTENERS = setting("advertised.listeners", List,
        "Where clients and other nodes reach each listener, if not where it listens. An empty host means this machine's name.");
    PROTOCOL_MAP = setting("listener.security.protocol.map", Text,
        "Each listener's protocol, as `NAME:PROTOCOL`. The controller listener is `PLAINTEXT` or `SSL`.")
        .or("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT");
    CONTROLLER_LISTENER_NAMES = setting("controller.listener.names", List,
        "Required. The name of the controllers' listener, which speaks gRPC. Only the first is opened.");
    INTER_BROKER_LISTENER_NAME = setting("inter.broker.listener.name", Text,
        "The listener that followers fetch from. Unset, it is the one that `security.inter.broker.protocol` names.");
    INTER_BROKER_PROTOCOL = setting("security.inter.broker.protocol",
        OneOf(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]),
        "Another way to name the listener that followers fetch from.").or("PLAINTEXT");
    HTTP_LISTENER = setting("http.listener", Text,
        "Klamm's own. `HOST:PORT` for `/metrics`, `/readyz` and `/livez`. Unset, there is no HTTP listener.");
    METRICS_PER_PARTITION = setting("metrics.per.partition.enable", Boolean,
        "Klamm's own. Whether `/metrics` has series for each partition. Those for each topic and group stay.").or("true");
    VOTERS = setting("controller.quorum.voters", List,
        "The controllers that form the cluster, each as `ID@HOST:PORT`. A controller that is not listed does not vote.").or("");
    BOOTSTRAP_SERVERS = setting("controller.quorum.bootstrap.servers", List,
        "The first voters as `HOST:PORT`, where `controller.quorum.voters` is not set.").or("");

    REQUEST_MAX_BYTES = setting("socket.request.max.bytes", int(1),
        "The largest request. A larger one closes its connection.").or("104857600");
    QUEUED_MAX_BYTES = setting("queued.max.request.bytes", ANY_LONG,
        "The memory for requests being read, over all connections. Kafka's default is no limit (-1), which here means the default.")
        .or("67108864");
    MAX_IDLE = setting("connections.max.idle.ms", ANY_LONG,
        "A connection that is silent for this long is closed. A negative value means never.").or("600000");
    MAX_CONNECTIONS = setting("max.connections", int(0), "The most client connections at one time.").or("2147483647").per_listener();
    MAX_CONNECTIONS_PER_IP = setting("max.connections.per.ip", int(0), "The most client connections from one address.")
        .or("2147483647").live();
    MAX_CONNECTIONS_PER_IP_OVERRIDES = setting("max.connections.per.ip.overrides", AddressLimits,
        "Addresses with a limit of their own. Unlike Kafka, Klamm takes no host names here.").or("").live();
    MAX_LOGIN = setting("connections.max.login.ms", int(1),
        "Klamm's own. How long a new connection has for its TLS handshake and its SASL login together.").or("10000");

    AUTO_CREATE_TOPICS = setting("auto.create.topics.enable", Boolean,
        "Whether a client may create a topic by asking for its metadata.").or("true");
    DELETE_TOPICS = setting("delete.topic.enable", Boolean, "Whether topics may be deleted.").or("true");
    NUM_PARTITIONS = setting("num.partitions", int(1), "The partitions of a topic whose creator names no count.").or("1");
    DEFAULT_REPLICATION_FACTOR = setting("default.replication.factor", Int(1, i16::MAX as i32),
        "The replicas of a topic whose creator names no factor.").or("1").live();
    DESCRIBED_PARTITIONS = setting("max.request.partition.size.limit", int(1),
        "The most partitions in one page of DescribeTopicPartitions.").or("2000");

    FETCH_MAX_BYTES = setting("fetch.max.bytes", int(1024),
        "The most record bytes in one fetch response. A larger first batch is still sent.").or("57671680");
    FETCH_SESSION_SLOTS = setting("max.incremental.fetch.session.cache.slots", int(0),
        "The most fetch sessions that a broker keeps.").or("1000");
    REPLICA_SELECTOR = setting("replica.selector.class",
        OneOf(&["org.apache.kafka.common.replica.RackAwareReplicaSelector"]),
        "If set, a consumer that names its rack is sent to a replica in that rack.");

    REPLICA_MAX_LAG = setting("replica.lag.time.max.ms", long(1),
        "A follower that has not caught up for this long leaves the in-sync replicas.").or("30000");
    REPLICA_FETCH_MAX_BYTES = setting("replica.fetch.max.bytes", int(0),
        "How much a follower asks of one partition in one fetch.").or("1048576");
    REPLICA_RESPONSE_MAX_BYTES = setting("replica.fetch.response.max.bytes", int(0),
        "How much a follower asks of all partitions in one fetch.").or("10485760");
    REPLICA_FETCH_WAIT = setting("replica.fetch.wait.max.ms", int(0),
        "How long a follower's fetch waits for records. At most `replica.lag.time.max.ms`.").or("500");
    LEADER_THROTTLE_RATE = setting("leader.replication.throttled.rate", long(0),
        "The bytes a second that a broker sends for the replicas in `leader.replication.throttled.replicas`.").live();
    FOLLOWER_THROTTLE_RATE = setting("follower.replication.throttled.rate", long(0),
        "The bytes a second that a broker fetches for the replicas in `follower.replication.throttled.replicas`.").live();

    PRODUCER_ID_EXPIRATION = setting("producer.id.expiration.ms", int(1),
        "How long a partition remembers an idempotent producer that has stopped writing.").or("86400000");
    PRODUCER_ID_CHECK_INTERVAL = setting("producer.id.expiration.check.interval.ms", int(1),
        "How often expired producers are looked for.").or("600000");

    SESSION_TIMEOUT = setting("broker.session.timeout.ms", int(1),
        "A broker that is silent for this long loses its leaderships. Kafka's default is 9000. Unset, it is at least four heartbeats.")
        .or("3000");
    HEARTBEAT_INTERVAL = setting("broker.heartbeat.interval.ms", int(1),
        "How often a broker reports to the controller. Kafka's default is 2000. Unset, it is at most a quarter of the session.")
        .or("500");
    CONTROLLED_SHUTDOWN = setting("controlled.shutdown.enable", Boolean,
        "Whether a stopping broker first hands its leaderships to others.").or("true");
    LEADER_REBALANCE = setting("auto.leader.rebalance.enable", Boolean,
        "Whether leadership returns to each partition's first replica once that is in sync.").or("true");
    LEADER_REBALANCE_INTERVAL = setting("leader.imbalance.check.interval.seconds", long(1),
        "How often leadership is returned. Kafka's default is 300.").or("5");

    GROUP_MIN_SESSION = setting("group.min.session.timeout.ms", int(0),
        "The shortest session that a member of a classic group may ask for.").or("6000");
    GROUP_MAX_SESSION = setting("group.max.session.timeout.ms", int(0),
        "The longest session that a member of a classic group may ask for.").or("1800000");
    GROUP_INITIAL_DELAY = setting("group.initial.rebalance.delay.ms", int(0),
        "How long an empty classic group waits for more members before its first rebalance.").or("3000");
    GROUP_MAX_SIZE = setting("group.max.size", int(1), "The most members in a classic group.").or("2147483647");

    OFFSETS_PARTITIONS = setting("offsets.topic.num.partitions", int(1),
        "The partitions that `__consumer_offsets` is created with.").or("50");
    OFFSETS_REPLICATION_FACTOR = setting("offsets.topic.replication.factor", Short(1, i16::MAX),
        "The replicas that `__consumer_offsets` is created with. Groups wait until that many brokers exist.").or("3").live();
    OFFSETS_SEGMENT_BYTES = setting("offsets.topic.segment.bytes", int(1_048_576),
        "The segment size that `__consumer_offsets` is created with.").or("104857600");
    OFFSETS_COMMIT_TIMEOUT = setting("offsets.commit.timeout.ms", int(1),
        "How long an offset commit waits for the in-sync replicas.").or("5000");
    OFFSETS_RETENTION = setting("offsets.retention.minutes", int(1),
        "How long committed offsets outlive their group's last member.").or("10080");
    OFFSETS_CHECK_INTERVAL = setting("offsets.retention.check.interval.ms", long(1),
        "How often expired offsets are looked for.").or("600000");
    OFFSETS_LOAD_BUFFER = setting("offsets.load.buffer.size", int(1),
        "How many bytes of `__consumer_offsets` a new coordinator reads at a time.").or("5242880");
    OFFSET_METADATA_MAX_BYTES = setting("offset.metadata.max.bytes", int(0),
        "The longest note that may be committed with an offset.").or("4096");

    TRANSACTION_MAX_TIMEOUT = setting("transaction.max.timeout.ms", int(1),
        "The longest `transaction.timeout.ms` that a producer may ask for.").or("900000");
    TRANSACTIONAL_ID_EXPIRATION = setting("transactional.id.expiration.ms", int(1),
        "How long a transactional id is remembered after its last transaction.").or("604800000");
    TRANSACTIONS_PARTITIONS = setting("transaction.state.log.num.partitions", int(1),
        "The partitions that `__transaction_state` is created with.").or("50");
    TRANSACTIONS_REPLICATION_FACTOR = setting("transaction.state.log.replication.factor", Short(1, i16::MAX),
        "The replicas that `__transaction_state` is created with. Transactions wait until that many brokers exist.").or("3").live();
    TRANSACTIONS_MIN_ISR = setting("transaction.state.log.min.isr", int(1),
        "The `min.insync.replicas` that `__transaction_state` is created with.").or("2").live();
    TRANSACTIONS_SEGMENT_BYTES = setting("transaction.state.log.segment.bytes", int(1_048_576),
        "The segment size that `__transaction_state` is created with.").or("104857600");
    TRANSACTIONS_LOAD_BUFFER = setting("transaction.state.log.load.buffer.size", int(1),
        "How many bytes of `__transaction_state` a new coordinator reads at a time.").or("5242880");

    RETENTION_CHECK_INTERVAL = setting("log.retention.check.interval.ms", long(1),
        "How often segments past their retention are looked for.").or("300000");
    CLEANER_ENABLE = setting("log.cleaner.enable", Boolean,
        "Whether logs are compacted. Off, compacted topics grow without end, `__consumer_offsets` among them.").or("true");
    CLEANER_BACKOFF = setting("log.cleaner.backoff.ms", long(0),
        "How long compaction pauses when no log needs it.").or("15000").live();
}
