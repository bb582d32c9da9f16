/* The least that any guard on librdkafka can cost: a transactional copy, with the origin header, that looks at
 * nothing. It keeps the consumed messages until the commit, so that their values are not copied.
 *
 * Arguments: RAW CLEAN, then consumer:NAME=VALUE and producer:NAME=VALUE properties, and malloc:OPTION=VALUE.
 */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The wheel has the library without its header. Its binary interface is stable. */
typedef struct {
  int error;
  void *topic;
  int32_t partition;
  void *value;
  size_t value_size;
  void *key;
  size_t key_size;
  int64_t offset;
} Message;
enum { PRODUCER, CONSUMER };
enum { END = 0, TOPIC_HANDLE = 2, PARTITION, VALUE, KEY, TIMESTAMP = 8, HEADERS = 10 };
void *rd_kafka_conf_new(void);
int rd_kafka_conf_set(void *, const char *, const char *, char *, size_t);
void *rd_kafka_new(int, void *, char *, size_t);
void *rd_kafka_topic_new(void *, const char *, void *);
void *rd_kafka_topic_partition_list_new(int);
void *rd_kafka_topic_partition_list_add(void *, const char *, int32_t);
void rd_kafka_topic_partition_list_destroy(void *);
int rd_kafka_poll_set_consumer(void *);
int rd_kafka_subscribe(void *, void *);
int rd_kafka_assignment(void *, void **);
int rd_kafka_position(void *, void *);
void *rd_kafka_queue_get_consumer(void *);
ssize_t rd_kafka_consume_batch_queue(void *, int, Message **, size_t);
int64_t rd_kafka_message_timestamp(Message *, int *);
int rd_kafka_message_detach_headers(Message *, void **);
void rd_kafka_message_destroy(Message *);
void *rd_kafka_headers_new(size_t);
int rd_kafka_header_add(void *, const char *, ssize_t, const void *, ssize_t);
int rd_kafka_producev(void *, ...);
int rd_kafka_flush(void *, int);
void *rd_kafka_consumer_group_metadata(void *);
void rd_kafka_consumer_group_metadata_destroy(void *);
void *rd_kafka_init_transactions(void *, int);
void *rd_kafka_begin_transaction(void *);
void *rd_kafka_send_offsets_to_transaction(void *, void *, void *, int);
void *rd_kafka_commit_transaction(void *, int);

enum { BATCH = 1000, MOST_KEPT = 20000, TRANSACTION_MS = 100, PATIENCE_MS = 60000 };
enum { GAUGES = 64, BATCH_BYTES = 1000000, ADDED_BYTES = 100 };

static size_t waiting[GAUGES];

static void require(int succeeded, const char *what) {
  if (!succeeded) {
    fprintf(stderr, "failed: %s\n", what);
    exit(1);
  }
}

static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* With glibc's defaults, the search for free memory can make the floor cost as much as the guard. */
static void tune_malloc(char **arguments) {
  for (int option, value; *arguments; arguments++) {
    if (sscanf(*arguments, "malloc:%d=%d", &option, &value) == 2) require(mallopt(option, value), *arguments);
  }
}

static void *connect_as(int kind, const char *prefix, char **arguments) {
  char why[512];
  void *settings = rd_kafka_conf_new();
  for (; *arguments; arguments++) {
    if (!strncmp(*arguments, prefix, strlen(prefix))) {
      char *name = *arguments + strlen(prefix), *value = strchr(name, '=');
      *value++ = 0;
      require(!rd_kafka_conf_set(settings, name, value, why, sizeof why), why);
    }
  }
  void *client = rd_kafka_new(kind, settings, why, sizeof why);
  require(client != NULL, why);
  return client;
}

static void flush(void *producer) {
  require(!rd_kafka_flush(producer, PATIENCE_MS), "flush");
  memset(waiting, 0, sizeof waiting);
}

static void copy(Message *message, const char *raw, void *producer, void *clean) {
  char origin[300];
  void *headers;
  require(!message->error, "consume");
  /* The client keeps a core busy while a partition's next batch waits for the answer to its last. */
  size_t *gauge = &waiting[message->partition % GAUGES], bytes = message->value_size + ADDED_BYTES;
  if (*gauge + bytes > BATCH_BYTES) flush(producer);
  *gauge += bytes;
  if (rd_kafka_message_detach_headers(message, &headers)) headers = rd_kafka_headers_new(1);
  int size = snprintf(origin, sizeof origin, "%s/%d/%" PRId64, raw, message->partition, message->offset);
  rd_kafka_header_add(headers, "stream-guard.origin", -1, origin, size);
  require(!rd_kafka_producev(producer, TOPIC_HANDLE, clean, PARTITION, message->partition,
                             KEY, message->key, message->key_size, VALUE, message->value, message->value_size,
                             TIMESTAMP, rd_kafka_message_timestamp(message, NULL), HEADERS, headers, END),
          "produce");
}

static void commit(void *consumer, void *producer) {
  void *positions, *group = rd_kafka_consumer_group_metadata(consumer);
  require(!rd_kafka_assignment(consumer, &positions) && !rd_kafka_position(consumer, positions), "position");
  require(!rd_kafka_send_offsets_to_transaction(producer, positions, group, PATIENCE_MS), "send offsets");
  require(!rd_kafka_commit_transaction(producer, PATIENCE_MS), "commit");
  memset(waiting, 0, sizeof waiting);
  rd_kafka_topic_partition_list_destroy(positions);
  rd_kafka_consumer_group_metadata_destroy(group);
}

int main(int count, char **arguments) {
  static Message *kept[MOST_KEPT + BATCH];
  require(count > 2, "arguments");
  tune_malloc(arguments + 3);
  void *consumer = connect_as(CONSUMER, "consumer:", arguments + 3);
  void *producer = connect_as(PRODUCER, "producer:", arguments + 3);
  void *clean = rd_kafka_topic_new(producer, arguments[2], NULL), *topics = rd_kafka_topic_partition_list_new(1);
  require(!rd_kafka_init_transactions(producer, PATIENCE_MS), "init");
  rd_kafka_topic_partition_list_add(topics, arguments[1], -1);
  require(!rd_kafka_poll_set_consumer(consumer) && !rd_kafka_subscribe(consumer, topics), "subscribe");
  void *queue = rd_kafka_queue_get_consumer(consumer);
  size_t held = 0;
  int64_t deadline = 0;
  for (;;) {
    ssize_t taken = rd_kafka_consume_batch_queue(queue, TRANSACTION_MS / 2, kept + held, BATCH);
    if (taken > 0 && !held) {
      require(!rd_kafka_begin_transaction(producer), "begin");
      deadline = now_ms() + TRANSACTION_MS;
    }
    while (taken-- > 0) copy(kept[held++], arguments[1], producer, clean);
    if (held && (held >= MOST_KEPT || now_ms() >= deadline)) {
      commit(consumer, producer);
      while (held) rd_kafka_message_destroy(kept[--held]);
    }
  }
}
