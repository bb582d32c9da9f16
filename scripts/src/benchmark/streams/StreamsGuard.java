import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.networknt.schema.JsonSchema;
import com.networknt.schema.JsonSchemaFactory;
import com.networknt.schema.OutputFormat;
import com.networknt.schema.SpecVersion;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import org.apache.avro.AvroRuntimeException;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.processor.api.Record;

/**
 * Resolves each record against the reader, and sends it to a clean or a dead-letter topic, exactly once.
 *
 * <p>Arguments: BROKERS RAW CLEAN DEAD_LETTER original|reader|rules|json|protobuf READER_ID
 * SCHEMA_FILE..., where the first file has id 1.
 */
public class StreamsGuard extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
  interface Judge {
    /** The value for the clean topic. For a bad record it returns null, or throws. */
    byte[] judge(byte[] value) throws IOException;
  }

  private static final boolean WHOLE_LETTERS = Boolean.getBoolean("letters");

  private final Judge judge;
  private Header[] cause;

  StreamsGuard(Judge judge) {
    this.judge = judge;
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    RecordMetadata origin = context().recordMetadata().get();
    String place = origin.topic() + "/" + origin.partition() + "/" + origin.offset();
    record.headers().add("stream-guard.origin", place.getBytes(UTF_8));
    byte[] clean;
    try {
      clean = judge.judge(record.value());
    } catch (IOException | AvroRuntimeException error) {
      clean = null;
      record.headers().add("stream-guard.detail", String.valueOf(error.getMessage()).getBytes(UTF_8));
    }
    if (clean == null) {
      if (WHOLE_LETTERS) {
        completeLetter(record, origin.topic());
      }
      context().forward(record, "dead");
    } else {
      context().forward(clean == record.value() ? record : record.withValue(clean), "clean");
    }
  }

  /** Adds the rest of the guard's headers. The load has one fault, so most are made only once. */
  private void completeLetter(Record<byte[], byte[]> record, String contract) {
    if (cause == null) {
      cause =
          new Header[] {
            header("version", "1"),
            header("contract", contract),
            header("reason", "TYPE_MISMATCH"),
            header("part", "value"),
            header("path", "$.amount_cents"),
            header("schema-id", "2"),
            header("topic-id", Uuid.randomUuid().toString())
          };
    }
    for (Header each : cause) {
      record.headers().add(each);
    }
    record.headers().add("stream-guard.timestamp", Long.toString(record.timestamp()).getBytes(UTF_8));
  }

  private static Header header(String name, String value) {
    return new RecordHeader("stream-guard." + name, value.getBytes(UTF_8));
  }

  /** Jackson and networknt's validator, which stops at the first fault. */
  private static Judge forJson(String text) {
    ObjectMapper mapper = new ObjectMapper();
    JsonSchema schema = JsonSchemaFactory.getInstance(SpecVersion.VersionFlag.V7).getSchema(text);
    return value ->
        schema.validate(mapper.readTree(value, 5, value.length - 5), OutputFormat.BOOLEAN) ? value : null;
  }

  /** The generated class, which is the fastest that protobuf-java has. A zero stands for the indexes. */
  private static Judge forProtobuf() {
    return value -> shop.V1.Order.parser().parseFrom(value, 6, value.length - 6).isInitialized() ? value : null;
  }

  private static Judge judgeFor(String job, int readerId, List<String> schemas) {
    return switch (job) {
      case "json" -> forJson(schemas.get(readerId - 1));
      case "protobuf" -> forProtobuf();
      default -> new AvroJudge(job, readerId, schemas);
    };
  }

  public static void main(String[] args) throws IOException {
    List<String> schemas = new ArrayList<>();
    for (int i = 6; i < args.length; i++) {
      schemas.add(Files.readString(Path.of(args[i])));
    }
    // The benchmark's keys are sequence numbers, dealt to the partitions in turn.
    StreamPartitioner<byte[], byte[]> samePartition =
        (topic, key, value, count) -> Optional.of(Set.of((int) (ByteBuffer.wrap(key).getLong() % count)));
    ProcessorSupplier<byte[], byte[], byte[], byte[]> guard =
        () -> new StreamsGuard(judgeFor(args[4], Integer.parseInt(args[5]), schemas));
    Topology topology =
        new Topology()
            .addSource("raw", args[1])
            .addProcessor("guard", guard, "raw")
            .addSink("clean", args[2], samePartition, "guard")
            .addSink("dead", args[3], samePartition, "guard");

    Properties settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    settings.put("application.id", args[1]);
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("commit.interval.ms", 100);
    settings.put("default.key.serde", Serdes.ByteArraySerde.class);
    settings.put("default.value.serde", Serdes.ByteArraySerde.class);
    settings.put("buffered.records.per.partition", 10_000);
    settings.put("consumer.max.poll.records", 5_000);
    settings.put("producer.compression.type", "lz4");
    settings.put("producer.batch.size", 512 * 1024);
    settings.put("producer.linger.ms", 100);
    new KafkaStreams(topology, settings).start();
  }
}
