"""Calls a millrace service with a plain Kafka client: request.py BOOTSTRAP TEXT"""
import json
import sys
import time
import uuid

from confluent_kafka import Consumer, Producer, TopicPartition

from millrace_web_gen import ContentTypes, DevGroups, DevTopics, Headers, Versions

bootstrap, text = sys.argv[1:]
COMMANDS = DevTopics.PUBLIC_COMMANDS_COMMON_PLACES_QUERY_SEARCH
RESULTS = DevTopics.PUBLIC_EVENTS_COMMON_PLACES_QUERY_SEARCHED
FAILURES = DevTopics.PUBLIC_EVENTS_COMMON_PLACES_QUERY_FAILED

consumer = Consumer({
    "bootstrap.servers": bootstrap,
    "group.id": DevGroups.WEB_PLACES,
    "enable.auto.commit": False,
    "isolation.level": "read_committed",
})
# Fix the place before sending, or a quick reply is missed. The reply may come on any partition.
places = []
for topic in (RESULTS, FAILURES):
    for partition in consumer.list_topics(topic, timeout=10).topics[topic].partitions:
        _, end = consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=10)
        places.append(TopicPartition(topic, partition, end))
consumer.assign(places)

message_id = str(uuid.uuid4())
producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True, "partitioner": "murmur2_random"})
producer.produce(COMMANDS, key=message_id, value=json.dumps({"text": text}), headers={
    Headers.MESSAGE_ID: message_id,
    Headers.CORRELATION_ID: message_id,
    Headers.CLIENT_ID: "web",
    Headers.CONTENT_TYPE: ContentTypes.JSON,
    Headers.VERSION: Versions.PLACES_QUERY_SEARCH,
    Headers.ACCEPT_VERSION: "1",
})
producer.flush(10)

deadline = time.monotonic() + 30
while time.monotonic() < deadline:
    record = consumer.poll(1)
    headers = dict(record.headers() or []) if record is not None else {}
    # A common topic carries every caller's replies.
    if headers.get(Headers.CORRELATION_ID) == message_id.encode():
        print(headers[Headers.EVENT_TYPE].decode(), record.value().decode())
        break
else:
    sys.exit("No reply in 30 s. Sending again with the same message-id is safe.")
consumer.close()
