import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;

/** What both peers do with a message: the same as replica.mjs, less the validation and the deduplication. */
final class Work {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final int MOST_WAIT = Integer.getInteger("wait", 0);
  private static volatile boolean hasBegun;

  static byte[] result(byte[] request) {
    if (!hasBegun) {
      hasBegun = true;
      System.out.println("began " + System.currentTimeMillis());
    }
    if (MOST_WAIT > 0) LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(MOST_WAIT * 1_000_000L));
    try {
      ObjectNode order = (ObjectNode) JSON.readTree(request);
      return JSON.writeValueAsBytes(order.put("total", order.get("quantity").asInt() * order.get("price").asInt()));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  static Headers headers(Headers request) {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    return new RecordHeaders()
        .add("message-id", bytes(new UUID(random.nextLong(), random.nextLong()).toString()))
        .add("correlation-id", request.lastHeader("correlation-id").value())
        .add("causation-id", request.lastHeader("message-id").value())
        .add("created-at", bytes(Instant.ofEpochMilli(System.currentTimeMillis()).toString()))
        .add("client-id", bytes("pricer"))
        .add("reply-to-client", request.lastHeader("client-id").value())
        .add("content-type", bytes("application/json"))
        .add("version", bytes("1.0"))
        .add("event-type", bytes("priced"))
        .add("command", bytes("sales.order.price"));
  }

  static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
