import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** A consumer that polls on a thread of its own. */
final class Member implements ConsumerRebalanceListener {
    private static final String ON_BROKER = "broker-";
    private static final Map<String, String> ASSIGNORS = Map.of(
            "range", "RangeAssignor",
            "roundrobin", "RoundRobinAssignor",
            "sticky", "StickyAssignor",
            "cooperative-sticky", "CooperativeStickyAssignor");

    private final String name;
    private final KafkaConsumer<String, String> consumer;
    private final Thread thread = new Thread(this::poll);
    private volatile ConsumerGroupMetadata identity;
    private volatile boolean closing;

    private Member(String name, Map<String, Object> settings) {
        this.name = name;
        consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    static Member start(String bootstrap, String name, String group, String topic, String assignor, String instance) {
        var settings = new HashMap<String, Object>(Map.of(
                "bootstrap.servers", bootstrap,
                "client.id", name,
                "group.id", group,
                "isolation.level", "read_committed",
                "auto.offset.reset", "earliest",
                "auto.commit.interval.ms", "100",
                "fetch.max.wait.ms", "100",
                "metadata.max.age.ms", "300"));
        if (instance != null) {
            settings.put("group.instance.id", instance);
        }
        var onBroker = assignor.startsWith(ON_BROKER);
        if (onBroker) {
            settings.put("group.protocol", "consumer");
            settings.put("group.remote.assignor", assignor.substring(ON_BROKER.length()));
        } else {
            settings.put("partition.assignment.strategy", "org.apache.kafka.clients.consumer." + ASSIGNORS.get(assignor));
            settings.put("heartbeat.interval.ms", "100");
        }

        var member = new Member(name, settings);
        if (!topic.startsWith("^")) {
            member.consumer.subscribe(List.of(topic), member);
        } else if (onBroker) {
            member.consumer.subscribe(new SubscriptionPattern(topic), member);
        } else {
            member.consumer.subscribe(Pattern.compile(topic), member);
        }
        member.thread.start();
        return member;
    }

    ConsumerGroupMetadata identity() {
        return identity;
    }

    void close() throws InterruptedException {
        closing = true;
        thread.join();
    }

    private void poll() {
        try (consumer) {
            while (!closing) {
                var records = consumer.poll(Duration.ofMillis(50));
                identity = consumer.groupMetadata();
                records.forEach(record -> Driver.event("record " + name + " " + record.value()));
            }
        } catch (RuntimeException failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        partitions.forEach(partition -> Driver.event("assigned " + name + " " + partition));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        partitions.forEach(partition -> Driver.event("revoked " + name + " " + partition));
    }
}
