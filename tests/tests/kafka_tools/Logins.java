import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.MetricName;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Takes an address, a user and its password. Prints what became of each attempt. */
public class Logins {
    public static void main(String[] arguments) throws Exception {
        String address = arguments[0], user = arguments[1], password = arguments[2];
        for (String mechanism : List.of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")) {
            for (String attempt : List.of(password, "wrong")) {
                try (var producer = producer(settings(address, mechanism, user, attempt))) {
                    System.out.println(mechanism + " " + send(producer, "shop.orders", mechanism));
                }
            }
        }
        var settings = settings(address, "SCRAM-SHA-512", user, password);
        int sent = 3;
        try (var producer = producer(settings)) {
            do {
                producer.send(new ProducerRecord<>("shop.orders", "x".repeat(30_000))).get();
                sent++;
            } while (!(metric(producer.metrics(), "successful-reauthentication-total") > 0
                    && metric(producer.metrics(), "produce-throttle-time-max") > 0));
            System.out.println("the producer was throttled and logged in again");
            System.out.println("elsewhere " + send(producer, "bank.accounts", "x"));
        }
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of("shop.orders"));
            for (int read = 0; read < sent; ) {
                read += consumer.poll(Duration.ofMillis(100)).count();
            }
            System.out.println("the consumer read all, and sees " + consumer.listTopics().keySet());
        }
    }

    static Map<String, Object> settings(String address, String mechanism, String user, String password) {
        String module = mechanism.equals("PLAIN") ? "plain.Plain" : "scram.Scram";
        String login = "org.apache.kafka.common.security.%sLoginModule required username=\"%s\" password=\"%s\";";
        return Map.of(
                "bootstrap.servers", address,
                "security.protocol", "SASL_PLAINTEXT",
                "sasl.mechanism", mechanism,
                "sasl.jaas.config", login.formatted(module, user, password),
                "group.id", "shop.readers",
                "auto.offset.reset", "earliest");
    }

    static KafkaProducer<String, String> producer(Map<String, Object> settings) {
        return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    }

    static String send(KafkaProducer<String, String> producer, String topic, String value) throws Exception {
        try {
            producer.send(new ProducerRecord<>(topic, value)).get();
            return "wrote";
        } catch (ExecutionException | org.apache.kafka.common.KafkaException failure) {
            Throwable cause = failure;
            while (cause.getCause() != null) {
                cause = cause.getCause();
            }
            return cause.getClass().getSimpleName();
        }
    }

    static double metric(Map<MetricName, ? extends Metric> metrics, String name) {
        var found = metrics.values().stream().filter(metric -> metric.metricName().name().equals(name));
        return (double) found.findFirst().orElseThrow().metricValue();
    }
}
