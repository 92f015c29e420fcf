import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/** Obeys the orders in the README. One build runs on both versions of the clients. */
public final class Driver {
    private final String bootstrap;
    private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();
    private final Map<String, Member> members = new HashMap<>();

    private Driver(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    public static void main(String[] args) throws IOException {
        var driver = new Driver(args[0]);
        var orders = new BufferedReader(new InputStreamReader(System.in));
        for (String order; (order = orders.readLine()) != null; ) {
            try {
                driver.obey(order.split(" "));
                event("done");
            } catch (Exception failure) {
                event("failed " + failure + ", caused by " + failure.getCause());
            }
        }
        System.exit(0);
    }

    static void event(String text) {
        System.out.print("event: " + text + "\n");
    }

    private void obey(String[] words) throws Exception {
        var name = words[1];
        var producer = producers.get(name);
        switch (words[0]) {
            case "producer" -> producers.put(name, producer(words.length > 2 ? words[2] : null));
            case "send" -> producer.send(new ProducerRecord<>(words[2], Integer.valueOf(words[3]), null, words[4])).get();
            case "begin" -> producer.beginTransaction();
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            case "offset" -> {
                var partition = new TopicPartition(words[3], Integer.parseInt(words[4]));
                var offset = new OffsetAndMetadata(Long.parseLong(words[5]));
                producer.sendOffsetsToTransaction(Map.of(partition, offset), members.get(words[2]).identity());
            }
            case "consumer" -> {
                var instance = words.length > 5 ? words[5] : null;
                members.put(name, Member.start(bootstrap, name, words[2], words[3], words[4], instance));
            }
            case "close" -> members.remove(name).close();
            default -> throw new IllegalArgumentException("unknown order " + words[0]);
        }
    }

    private KafkaProducer<String, String> producer(String transactionalId) {
        var settings = new HashMap<String, Object>(Map.of("bootstrap.servers", bootstrap));
        if (transactionalId != null) {
            settings.put("transactional.id", transactionalId);
        }
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        if (transactionalId != null) {
            producer.initTransactions();
        }
        return producer;
    }
}
