import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** Writes 0, 1, 2 and so on to the topic "numbers", and goes on from its stored offset. */
public final class NumberSource extends SourceConnector {
    @Override
    public String version() {
        return "1";
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
        return ExactlyOnceSupport.SUPPORTED;
    }

    @Override
    public void start(Map<String, String> settings) {}

    @Override
    public void stop() {}

    @Override
    public Class<? extends Task> taskClass() {
        return Counter.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int most) {
        return List.of(Map.of());
    }

    public static final class Counter extends SourceTask {
        private static final Map<String, String> ORIGIN = Map.of("origin", "counter");
        private static final int AT_ONCE = 10;

        private long next;

        @Override
        public String version() {
            return "1";
        }

        @Override
        public void start(Map<String, String> settings) {
            var stored = context.offsetStorageReader().offset(ORIGIN);
            next = stored == null ? 0 : (Long) stored.get("number") + 1;
        }

        @Override
        public void stop() {}

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(50);
            next += AT_ONCE;
            return LongStream.range(next - AT_ONCE, next).mapToObj(Counter::record).toList();
        }

        private static SourceRecord record(long number) {
            return new SourceRecord(ORIGIN, Map.of("number", number), "numbers", Schema.INT64_SCHEMA, number);
        }
    }
}
