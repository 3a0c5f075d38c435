import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * A {@link Witness} that stays, so that many tests share one JVM. It answers JSON lines, each on a thread of its own.
 * A request has an `id`, a `verb` and that verb's arguments; its answer has the `id`, and a `result` or an `error`.
 */
public class Inspector {
  final Map<String, Object> settings;
  final Admin admin;
  final Producer<byte[], byte[]> producer;
  /** By topic prefix. */
  final Map<String, KafkaConsumer<byte[], byte[]>> readers = new ConcurrentHashMap<>();

  Inspector(Map<String, Object> settings) {
    this.settings = settings;
    admin = Admin.create(settings);
    producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }

  void serve() throws Exception {
    var threads = Executors.newCachedThreadPool();
    var input = Witness.JSON.createParser(System.in);
    while (input.nextToken() != null) {
      JsonNode request = Witness.JSON.readTree(input);
      threads.execute(() -> {
        var answer = Witness.JSON.createObjectNode().put("id", request.get("id").asInt());
        try {
          answer.putPOJO("result", carryOut(request));
        } catch (Exception error) {
          answer.put("error", error.toString());
        }
        System.out.println(answer);
      });
    }
    Runtime.getRuntime().halt(0);
  }

  Object carryOut(JsonNode request) throws Exception {
    String name = request.path("name").asText();
    return switch (request.get("verb").asText()) {
      case "write" -> write(request.get("records"));
      case "read" -> read(name, request.get("awaitOpen").asBoolean());
      case "positions" -> positions(name);
      case "members" -> members(name);
      case "transactionalIds" -> admin.listTransactions().all().get().stream().map(one -> one.transactionalId()).toList();
      case "configure" -> configure(name, request.get("key").asText(), request.get("value").asText());
      case "forbid" -> forbid(name, request.get("principal").asText(), request.get("isForbidden").asBoolean());
      case "remove" -> remove(name);
      default -> throw new IllegalArgumentException("No such verb");
    };
  }

  Object write(JsonNode records) throws Exception {
    List<Future<RecordMetadata>> receipts = new ArrayList<>();
    for (JsonNode record : records) receipts.add(producer.send(Witness.recordOf(record)));
    for (var receipt : receipts) receipt.get();
    return null;
  }

  Object read(String prefix, boolean awaitOpen) throws Exception {
    var consumer = readers.computeIfAbsent(prefix, unused -> Witness.consumer(settings));
    synchronized (consumer) {
      if (consumer.assignment().isEmpty()) consumer.assign(partitionsOf(topicsUnder(prefix)));
      var partitions = consumer.assignment();
      var ends = awaitOpen ? ends(partitions) : consumer.endOffsets(partitions);
      List<Object> records = new ArrayList<>();
      long deadline = System.nanoTime() + Witness.PATIENCE.toNanos();
      while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
        if (System.nanoTime() > deadline) throw new TimeoutException("Could not read up to " + ends);
        for (var record : consumer.poll(Duration.ofMillis(20))) records.add(Witness.fieldsOf(record));
      }
      return records;
    }
  }

  /** The ends are read last, so that they include whatever was written together with the offsets. */
  Object positions(String group) throws Exception {
    var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    var ends = ends(partitionsOf(offsets.keySet().stream().map(TopicPartition::topic).distinct().toList()));
    List<Object> positions = new ArrayList<>();
    ends.forEach((place, end) -> {
      long committed = offsets.get(place) == null ? -1 : offsets.get(place).offset();
      positions.add(Map.of("topic", place.topic(), "partition", place.partition(), "committed", committed, "end", end));
    });
    return positions;
  }

  Object members(String group) throws Exception {
    var members = admin.describeConsumerGroups(List.of(group)).all().get().get(group).members();
    return members.stream()
        .map(member -> Map.of("id", member.consumerId(), "partitions", member.assignment().topicPartitions().size()))
        .toList();
  }

  Object configure(String topic, String key, String value) throws Exception {
    var edit = new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET);
    var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
    admin.incrementalAlterConfigs(Map.of(resource, List.of(edit))).all().get();
    while (!value.equals(admin.describeConfigs(List.of(resource)).all().get().get(resource).get(key).value())) {
      Thread.sleep(20);
    }
    return null;
  }

  Object forbid(String topic, String principal, boolean isForbidden) throws Exception {
    var denial = new AclBinding(
        new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
        new AccessControlEntry(principal, "*", AclOperation.WRITE, AclPermissionType.DENY));
    if (isForbidden) admin.createAcls(List.of(denial)).all().get();
    else admin.deleteAcls(List.of(denial.toFilter())).all().get();
    while (admin.describeAcls(denial.toFilter()).values().get().isEmpty() == isForbidden) Thread.sleep(20);
    return null;
  }

  Object remove(String prefix) throws Exception {
    var consumer = readers.remove(prefix);
    if (consumer != null) {
      synchronized (consumer) {
        consumer.close(CloseOptions.timeout(Duration.ZERO));
      }
    }
    return admin.deleteTopics(topicsUnder(prefix)).all().get();
  }

  List<String> topicsUnder(String prefix) throws Exception {
    return admin.listTopics().names().get().stream().filter(topic -> topic.startsWith(prefix)).toList();
  }

  List<TopicPartition> partitionsOf(List<String> topics) throws Exception {
    return admin.describeTopics(topics).allTopicNames().get().values().stream()
        .flatMap(topic -> topic.partitions().stream().map(one -> new TopicPartition(topic.name(), one.partition())))
        .toList();
  }

  Map<TopicPartition, Long> ends(Collection<TopicPartition> partitions) throws Exception {
    Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
    for (var partition : partitions) wanted.put(partition, OffsetSpec.latest());
    Map<TopicPartition, Long> ends = new HashMap<>();
    admin.listOffsets(wanted).all().get().forEach((partition, info) -> ends.put(partition, info.offset()));
    return ends;
  }
}
