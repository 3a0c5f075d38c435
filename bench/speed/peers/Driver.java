import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Writes the input and reads the results with Kafka's own client, in the same way for every contender. */
public final class Driver {
  private static final String BOOTSTRAP = System.getProperty("bootstrap");
  private static final int COUNT = Integer.getInteger("count", 0);
  private static final int KEYS = Integer.getInteger("keys", 100_000);
  private static final Random RANDOM = new Random(1);
  private static final String[] WORDS =
      RANDOM.longs(2000).mapToObj(n -> Long.toString(n >>> (16 + (n & 15) * 2), 36)).toArray(String[]::new);

  public static void main(String[] args) throws Exception {
    List<String> topics = List.of(args).subList(1, args.length);
    switch (args[0]) {
      case "load" -> load(topics);
      case "count" -> count(topics);
      default -> latencies(topics.get(0), topics.get(1));
    }
  }

  private static void load(List<String> topics) {
    try (var producer = producer(Map.of("batch.size", 262144, "linger.ms", 200, "buffer.memory", 1 << 28))) {
      for (int n = 0; n < COUNT; n++) producer.send(order(topics.get(n % topics.size()), UUID.randomUUID().toString()));
    }
  }

  /** Prints how many results are committed and how many commands they answer, then empties the topics. */
  private static void count(List<String> topics) throws Exception {
    try (var consumer = consumer(topics); var admin = Admin.create(Map.of("bootstrap.servers", BOOTSTRAP))) {
      consumer.seekToBeginning(consumer.assignment());
      Map<TopicPartition, Long> ends = consumer.endOffsets(consumer.assignment());
      Set<UUID> answered = new HashSet<>();
      long results = 0;
      while (ends.entrySet().stream().anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
        for (var record : consumer.poll(Duration.ofMillis(200))) {
          results++;
          answered.add(UUID.fromString(causeOf(record)));
        }
      }
      Map<TopicPartition, RecordsToDelete> read = new HashMap<>();
      ends.forEach((partition, end) -> read.put(partition, RecordsToDelete.beforeOffset(end)));
      admin.deleteRecords(read).all().get();
      System.out.println("[" + results + "," + answered.size() + "]");
    }
  }

  /** Sends 200 a second, and prints the milliseconds from each send to its committed result, in order of arrival. */
  private static void latencies(String input, String output) {
    try (var consumer = consumer(List.of(output)); var producer = producer(Map.of("linger.ms", 0))) {
      consumer.seekToEnd(consumer.assignment());
      consumer.assignment().forEach(consumer::position);
      producer.partitionsFor(input);
      Map<String, Long> sentAt = new ConcurrentHashMap<>();
      new Thread(() -> {
        long began = System.nanoTime();
        for (int n = 0; n < COUNT; n++) {
          long due = began + n * 5_000_000L;
          while (System.nanoTime() < due) LockSupport.parkNanos(due - System.nanoTime());
          String id = UUID.randomUUID().toString();
          var record = order(input, id);
          sentAt.put(id, System.nanoTime());
          producer.send(record);
        }
      }).start();
      List<Double> latencies = new ArrayList<>();
      while (latencies.size() < COUNT) {
        for (var record : consumer.poll(Duration.ofMillis(200))) {
          Long sent = sentAt.remove(causeOf(record));
          if (sent == null) throw new IllegalStateException("A second result, or one for another run's command");
          latencies.add((System.nanoTime() - sent) / 1e6);
        }
      }
      System.out.println(latencies);
    }
  }

  /** 1 KB of JSON with a dozen fields, a list, and text from a vocabulary, so that it compresses as real data does. */
  private static ProducerRecord<byte[], byte[]> order(String topic, String id) {
    String customer = "customer-" + RANDOM.nextInt(KEYS);
    StringBuilder json = new StringBuilder(1100)
        .append("{\"id\":\"").append(id).append("\",\"customer\":\"").append(customer)
        .append("\",\"quantity\":").append(1 + RANDOM.nextInt(9)).append(",\"price\":").append(RANDOM.nextInt(99_999))
        .append(",\"express\":").append(RANDOM.nextBoolean())
        .append(",\"address\":{\"street\":\"").append(word()).append("\",\"city\":\"").append(word())
        .append("\",\"country\":\"SE\"},\"tags\":[\"").append(word()).append("\",\"").append(word())
        .append("\"],\"note\":\"");
    while (json.length() < 1022) json.append(word()).append(' ');
    json.setLength(1022);
    var record = new ProducerRecord<>(topic, Work.bytes(customer), Work.bytes(json.append("\"}").toString()));
    record.headers()
        .add("message-id", Work.bytes(id))
        .add("correlation-id", Work.bytes(id))
        .add("created-at", Work.bytes(Instant.ofEpochMilli(System.currentTimeMillis()).toString()))
        .add("client-id", Work.bytes("client-0"))
        .add("content-type", Work.bytes("application/json"))
        .add("version", Work.bytes("1.0"));
    return record;
  }

  private static String word() {
    return WORDS[RANDOM.nextInt(WORDS.length)];
  }

  private static String causeOf(ConsumerRecord<byte[], byte[]> record) {
    return new String(record.headers().lastHeader("causation-id").value());
  }

  private static KafkaProducer<byte[], byte[]> producer(Map<String, Object> tuning) {
    Map<String, Object> settings = new HashMap<>(tuning);
    settings.put("bootstrap.servers", BOOTSTRAP);
    settings.put("compression.type", System.getProperty("codec", "none"));
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  private static KafkaConsumer<byte[], byte[]> consumer(List<String> topics) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", BOOTSTRAP, "isolation.level", "read_committed", "max.poll.records", 10_000);
    var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    consumer.assign(topics.stream()
        .flatMap(topic -> consumer.partitionsFor(topic).stream())
        .map(found -> new TopicPartition(found.topic(), found.partition()))
        .toList());
    return consumer;
  }
}
