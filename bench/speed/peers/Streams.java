import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/** Kafka Streams with exactly-once v2. */
public final class Streams {
  public static void main(String[] args) {
    StreamsBuilder builder = new StreamsBuilder();
    builder
        .stream(System.getProperty("input"), Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
        .processValues(Pricer::new)
        .to(System.getProperty("output"), Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
    Properties settings = new Properties();
    settings.put("bootstrap.servers", System.getProperty("bootstrap"));
    settings.put("application.id", System.getProperty("group"));
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", System.getProperty("commit"));
    settings.put("producer.batch.size", "262144");
    settings.put("producer.linger.ms", System.getProperty("linger"));
    settings.put("producer.compression.type", System.getProperty("codec"));
    settings.put("poll.ms", System.getProperty("commit"));
    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    streams.setStateListener((state, before) -> {
      if (state == KafkaStreams.State.RUNNING) System.out.println("ready");
    });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }

  private static final class Pricer extends ContextualFixedKeyProcessor<byte[], byte[], byte[]> {
    @Override
    public void process(FixedKeyRecord<byte[], byte[]> record) {
      context().forward(record.withValue(Work.result(record.value())).withHeaders(Work.headers(record.headers())));
    }
  }
}
