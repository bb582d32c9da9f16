# Fills a batch straight from librdkafka, by the same calls that `Consumer.consume` makes.

# From rdkafka.h, whose binary interface is stable.
cdef struct Fetched:
    int error
    void* topic
    int32_t partition
    char* value
    size_t value_size
    char* key
    size_t key_size
    int64_t offset

cdef enum:
    NO_HEADERS = -156

ctypedef void* (*QueueOf)(void* client) noexcept
ctypedef Py_ssize_t (*TakeBatch)(void* queue, int timeout_ms, Fetched** messages, size_t count) noexcept
ctypedef void (*Release)(void* anything) noexcept
ctypedef int (*LastError)() noexcept
ctypedef const char* (*TopicName)(void* topic) noexcept
ctypedef int64_t (*TimestampOf)(Fetched* message, int* clock) noexcept
ctypedef int (*HeadersOf)(Fetched* message, void** headers) noexcept
ctypedef size_t (*HeaderCount)(void* headers) noexcept
ctypedef int (*HeaderAt)(void* headers, size_t index, const char** name, const char** value, size_t* size) noexcept

cdef QueueOf queue_of = <QueueOf>function("rd_kafka_queue_get_consumer")
cdef Release release_queue = <Release>function("rd_kafka_queue_destroy")
cdef TakeBatch take_batch = <TakeBatch>function("rd_kafka_consume_batch_queue")
cdef Release release_message = <Release>function("rd_kafka_message_destroy")
cdef LastError last_error = <LastError>function("rd_kafka_last_error")
cdef TopicName topic_name = <TopicName>function("rd_kafka_topic_name")
cdef TimestampOf timestamp_of = <TimestampOf>function("rd_kafka_message_timestamp")
cdef HeadersOf headers_of = <HeadersOf>function("rd_kafka_message_headers")
cdef HeaderCount header_count = <HeaderCount>function("rd_kafka_header_cnt")
cdef HeaderAt header_at = <HeaderAt>function("rd_kafka_header_get_all")

# From the client's own module. A rebalance calls back into Python, which needs its lock and its call state.
ctypedef int (*Lock)(PyObject* consumer) noexcept
ctypedef void (*BeginCall)(PyObject* consumer, void* state) noexcept
ctypedef int (*EndCall)(PyObject* consumer, void* state) noexcept
ctypedef PyObject* (*AsMessage)(PyObject* consumer, Fetched* message) noexcept

cdef Lock lock = <Lock>function("Handle_serialize_enter")
cdef Release unlock = <Release>function("Handle_serialize_exit")
cdef BeginCall begin_call = <BeginCall>function("CallState_begin")
cdef EndCall end_call = <EndCall>function("CallState_end")
cdef AsMessage as_message = <AsMessage>function("Message_new0")

cdef bint LINKED = (
    queue_of and release_queue and take_batch and release_message and last_error and topic_name and timestamp_of
    and headers_of and header_count and header_at and lock and unlock and begin_call and end_call and as_message
)


cdef list take(PyObject* consumer, void* client, Py_ssize_t count, int timeout_ms):
    cdef int64_t[8] state  # The client uses three words of it.
    cdef Py_ssize_t index, taken = 0, copied = 0
    cdef Consumed last = Consumed.__new__(Consumed)
    cdef list batch = []
    cdef void* queue = queue_of(client)
    cdef Fetched** fetched = <Fetched**>PyMem_Malloc(count * sizeof(Fetched*))
    try:
        if fetched == NULL or queue == NULL:
            raise MemoryError
        if not lock(consumer):
            return owned(NULL)
        begin_call(consumer, state)  # From here to its end, we do not hold the GIL.
        taken = take_batch(queue, timeout_ms, fetched, count)
        index = end_call(consumer, state)
        unlock(consumer)
        if not index:
            return owned(NULL)
        if taken < 0:
            raise KafkaException(KafkaError(last_error()))
        while copied < taken:
            if fetched[copied].error:
                batch.append(owned(as_message(consumer, fetched[copied])))
            else:
                last = copy_of(fetched[copied], last)
                batch.append(last)
            release_message(fetched[copied])
            copied += 1
        return batch
    finally:
        for index in range(copied, taken):
            release_message(fetched[index])
        PyMem_Free(fetched)
        if queue != NULL:
            release_queue(queue)


cdef Consumed copy_of(Fetched* message, Consumed last):
    """It shares with the message before it whatever they have in common."""
    cdef Consumed copy = Consumed.__new__(Consumed)
    cdef void* headers
    copy.topic_name = text_of(topic_name(message.topic), last.topic_name)
    copy.partition_number, copy.position = message.partition, message.offset
    copy.millis = timestamp_of(message, &copy.clock)
    copy.key_bytes = bytes_of(message.key, message.key_size)
    copy.value_bytes, copy.size = bytes_of(message.value, message.value_size), message.value_size
    cdef int error = headers_of(message, &headers)
    if error == NO_HEADERS:
        copy.header_list = ()
    elif not error:
        try:
            copy.header_list = list_of(headers, last.header_list or [])
        except UnicodeDecodeError:
            copy.header_list = None
    return copy


cdef list_of(void* headers, list earlier):
    cdef Py_ssize_t index, count = header_count(headers)
    cdef list found = [None] * count
    cdef const char* name
    cdef const char* value
    cdef size_t size
    cdef tuple like
    for index in range(count):
        header_at(headers, index, &name, &value, &size)
        like = <tuple>earlier[index] if index < len(earlier) else (None, None)
        text = text_of(name, <str>like[0])
        found[index] = like if text is like[0] and is_same(<bytes>like[1], value, size) else (text, bytes_of(value, size))
    return found or ()


cdef inline str text_of(const char* text, str earlier):
    if earlier is not None and not strcmp(PyUnicode_AsUTF8(earlier), text):
        return earlier
    return text.decode("utf-8")


cdef inline bytes bytes_of(const char* data, size_t size):
    return None if data == NULL else PyBytes_FromStringAndSize(data, size)


cdef inline bint is_same(bytes earlier, const char* data, size_t size):
    if earlier is None or data == NULL:
        return earlier is None and data == NULL
    return <size_t>len(earlier) == size and not memcmp(<char*>earlier, data, size)
