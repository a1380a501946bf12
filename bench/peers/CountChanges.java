import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Runs Debezium's embedded engine until it has handed over COUNT changes, and prints the seconds and the count.
 *
 * <p>usage: java CountChanges.java PROPERTIES COUNT
 */
public class CountChanges {
  public static void main(String[] arguments) throws Exception {
    var settings = new Properties();
    settings.load(new FileReader(arguments[0]));
    long wanted = Long.parseLong(arguments[1]);
    var seen = new AtomicLong();
    var end = new CompletableFuture<Long>();

    long start = System.nanoTime();
    // In the format of Kafka Connect, the records are not serialized.
    var engine =
        DebeziumEngine.create(Connect.class)
            .using(settings)
            .using((success, message, error) -> end.completeExceptionally(new Exception(message, error)))
            .notifying(
                (records, committer) -> {
                  if (seen.addAndGet(records.size()) >= wanted) end.complete(System.nanoTime());
                  if (!records.isEmpty()) committer.markProcessed(records.get(records.size() - 1));
                  committer.markBatchFinished();
                })
            .build();
    new Thread(engine).start();
    try {
      System.out.println((end.get() - start) / 1e9 + " " + seen);
    } catch (Exception error) {
      error.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }
}
