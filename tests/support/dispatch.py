"""The dispatcher with a list for its sink."""

from time import time

from confluent_kafka import Message

from stream_guard.kafka.refusals import Record
from stream_guard.routing import dispatcher
from stream_guard.routing.destinations import Destinations
from stream_guard.routing.headers import cause_headers, place_of


class Written(list):
    """`refuse` is given each record, and returns a refusal or None."""

    def __init__(self, refuse=lambda record: None):
        self._refuse = refuse

    def send(self, *fields):
        record = Record(*fields[:6])._replace(headers=list(fields[4]))
        return self._refuse(record) or self.append(record)

    def on(self, topic):
        return [record for record in self if record.topic == topic]


def dispatcher_for(contract, sink, letter_partitions=1, **options):
    destinations = Destinations(contract, {contract.topics.dead_letter: letter_partitions})
    return dispatcher.Dispatcher(destinations, sink, **options)


def message(value, offset=0, key=None, headers=(), partition=0, timestamp=1000):
    fields = {"partition": partition, "offset": offset, "key": key, "value": value}
    return Message(**fields, headers=list(headers) or None, timestamp=(1, timestamp))


def forward(guard, messages, sink, topic_id=None, letter_partitions=1):
    """As `run` would. Returns the verdicts."""
    verdicts, each = [], dispatcher_for(guard.contract, sink, letter_partitions)
    each.forward(messages, verdicts, guard.judge, topic_id, lambda *_: time())
    return verdicts


def letter_block(origin, timestamp, *cause):
    place = place_of(origin.topic, origin.partition)
    return dispatcher.letter_block(place, origin.offset, cause_headers(*cause), timestamp)
