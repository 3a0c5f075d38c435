import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.resource.*;

/**
 * The least that a program can do with Kafka's own admin client. It is handed finished lists, with one topic or ACL
 * on each line, and checks nothing. Usage: BareAdmin apply|plan BOOTSTRAP FILE. `plan` exits with 2 on a difference.
 */
public class BareAdmin {
  /** As many as stay below the controller's 10,000 records a request. */
  static final int TOPICS_PER_REQUEST = 1_200;
  static final int ACLS_PER_REQUEST = 10_000;

  public static void main(String[] args) throws Exception {
    List<NewTopic> topics = new ArrayList<>();
    Set<AclBinding> acls = new LinkedHashSet<>();
    for (String line : Files.readAllLines(Path.of(args[2]))) {
      String[] fields = line.split("\t");
      if (fields[0].equals("topic")) topics.add(topicOf(fields));
      else acls.add(aclOf(fields));
    }

    int differences = 0;
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", args[1], "request.timeout.ms", 300_000))) {
      var liveAcls = admin.describeAcls(AclBindingFilter.ANY).values();
      Set<String> names = admin.listTopics().names().get();
      List<NewTopic> missing = topics.stream().filter(topic -> !names.contains(topic.name())).toList();
      if (args[0].equals("apply")) {
        liveAcls.get().forEach(acls::remove);
        create(admin, missing, List.copyOf(acls));
      } else {
        differences = missing.isEmpty() ? compare(admin, topics) : missing.size();
        if (!acls.equals(new HashSet<>(liveAcls.get()))) differences++;
      }
    }
    System.exit(differences == 0 ? 0 : 2);
  }

  static void create(Admin admin, List<NewTopic> topics, List<AclBinding> acls) throws Exception {
    List<KafkaFuture<Void>> writes = new ArrayList<>();
    for (var batch : batches(acls, ACLS_PER_REQUEST)) writes.add(admin.createAcls(batch).all());
    for (var batch : batches(topics, TOPICS_PER_REQUEST)) writes.add(admin.createTopics(batch).all());
    for (var write : writes) write.get();
  }

  static int compare(Admin admin, List<NewTopic> topics) throws Exception {
    var described = admin.describeTopics(topics.stream().map(NewTopic::name).toList()).allTopicNames();
    var configs = admin.describeConfigs(topics.stream().map(BareAdmin::resourceOf).toList()).all();
    int differences = 0;
    for (NewTopic topic : topics) {
      var partitions = described.get().get(topic.name()).partitions();
      if (partitions.size() != topic.numPartitions()) differences++;
      if (partitions.get(0).replicas().size() != topic.replicationFactor()) differences++;
      Config config = configs.get().get(resourceOf(topic));
      for (var entry : topic.configs().entrySet()) {
        if (!entry.getValue().equals(config.get(entry.getKey()).value())) differences++;
      }
    }
    return differences;
  }

  static NewTopic topicOf(String[] fields) {
    Map<String, String> config = new HashMap<>();
    for (int at = 4; at < fields.length; at += 2) config.put(fields[at], fields[at + 1]);
    return new NewTopic(fields[1], Integer.parseInt(fields[2]), Short.parseShort(fields[3])).configs(config);
  }

  static AclBinding aclOf(String[] fields) {
    return new AclBinding(
        new ResourcePattern(ResourceType.valueOf(fields[1]), fields[2], PatternType.valueOf(fields[3])),
        new AccessControlEntry(fields[4], "*", AclOperation.valueOf(fields[5]), AclPermissionType.ALLOW));
  }

  static ConfigResource resourceOf(NewTopic topic) {
    return new ConfigResource(ConfigResource.Type.TOPIC, topic.name());
  }

  static <T> List<List<T>> batches(List<T> items, int size) {
    List<List<T>> batches = new ArrayList<>();
    for (int at = 0; at < items.size(); at += size) batches.add(items.subList(at, Math.min(at + size, items.size())));
    return batches;
  }
}
