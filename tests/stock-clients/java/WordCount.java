import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;

/**
 * Counts the values in the topic "words", and writes every new count to "counts". An error ends
 * the process, where a real application might start over and so hide it.
 *
 * <p>Arguments: the bootstrap servers, and a folder for state.
 */
public final class WordCount {
    public static void main(String[] args) {
        var settings = new Properties();
        settings.put("application.id", "word-count");
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[1]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("replication.factor", "3");
        settings.put("topic.min.insync.replicas", "2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // Without a cache no count is skipped.
        settings.put("statestore.cache.max.bytes", "0");
        // Records reach the brokers long before their transaction ends, so that a kill leaves some to abort.
        settings.put("commit.interval.ms", "300");
        settings.put("producer.linger.ms", "5");
        settings.put("session.timeout.ms", "6000");
        settings.put("heartbeat.interval.ms", "500");
        settings.put("repartition.purge.interval.ms", "1000");

        var builder = new StreamsBuilder();
        builder.<String, String>stream("words")
                .groupBy((key, word) -> word)
                .count(Materialized.as("totals"))
                .toStream()
                .mapValues(count -> Long.toString(count))
                .to("counts");

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setStateListener((state, before) -> {
            System.out.println("state " + state);
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        streams.start();
    }
}
