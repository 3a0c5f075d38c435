import java.util.Collection;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.transaction.KafkaTransactionManager;

/** Spring for Apache Kafka with a transactional batch listener. */
public final class Spring {
  public static void main(String[] args) {
    String bootstrap = System.getProperty("bootstrap");
    String group = System.getProperty("group");
    String output = System.getProperty("output");
    var producers = new DefaultKafkaProducerFactory<>(
        Map.of(
            "bootstrap.servers", bootstrap,
            "batch.size", 262144,
            "linger.ms", System.getProperty("linger"),
            "compression.type", System.getProperty("codec")),
        new ByteArraySerializer(),
        new ByteArraySerializer());
    producers.setTransactionIdPrefix(group + "-");
    var consumers = new DefaultKafkaConsumerFactory<>(
        Map.of(
            "bootstrap.servers", bootstrap,
            "group.id", group,
            "auto.offset.reset", "earliest",
            "isolation.level", "read_committed",
            "max.poll.records", 5000),
        new ByteArrayDeserializer(),
        new ByteArrayDeserializer());
    var template = new KafkaTemplate<>(producers);
    var properties = new ContainerProperties(System.getProperty("input"));
    properties.setKafkaAwareTransactionManager(new KafkaTransactionManager<>(producers));
    properties.setMessageListener((BatchMessageListener<byte[], byte[]>) records -> {
      for (ConsumerRecord<byte[], byte[]> record : records) {
        byte[] result = Work.result(record.value());
        template.send(new ProducerRecord<>(output, null, record.key(), result, Work.headers(record.headers())));
      }
    });
    properties.setConsumerRebalanceListener(new ConsumerAwareRebalanceListener() {
      @Override
      public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        System.out.println("ready");
      }
    });
    var container = new KafkaMessageListenerContainer<>(consumers, properties);
    Runtime.getRuntime().addShutdownHook(new Thread(container::stop));
    container.start();
  }
}
