"""Nothing but bad input, at full rate: the guard's costs stay level, and good records keep moving."""

import time
from random import Random

import psutil
import pytest

from tests.pipeline.orders import V1, contract, good, origins
from tests.support.contracts import confluent, write_contract
from tests.support.sidecar import Sidecar

WAVE, GOOD_EVERY, WAVES = 40_000, 1000, 3
MAX_GROWTH = 30 * 2**20
"""From the first wave to the last. Keeping 400 bytes for each record would exceed it."""
SCHEMA = {"type": "object", "additionalProperties": {"type": "object", "additionalProperties": False}}


def noise(random):
    """Random bytes, also behind a valid prefix, and behind Confluent's two magic bytes."""
    start = random.choice([b"", b"\x00", b"\x01", confluent(1, b"\x00\x01")])
    return start + random.randbytes(random.randrange(60)) if start else b"\xff" + random.randbytes(30)


def unknown_id(random):
    return confluent(random.randrange(1000, 2**31), good()[5:])


def new_names(random):
    return b'{"%x": {"%x": 1}}' % (random.getrandbits(64), random.getrandbits(64))


def series(guard):
    return sum(not line.startswith("#") for line in guard.get("/metrics")[1].splitlines())


@pytest.mark.parametrize(
    "flood",
    [noise, *(pytest.param(each, marks=pytest.mark.long) for each in (unknown_id, new_names))],
    ids=lambda flood: flood.__name__,
)
def test_a_flood_costs_no_more_as_it_goes_on(kafka, tmp_path, flood, fake):
    topics, random, began = kafka.topics(), Random(1), time.monotonic()
    if flood is new_names:
        keys = {"format": "json", "reader": "s.json", "topics": topics}
        file, fine = write_contract(tmp_path, {"s.json": SCHEMA}, **keys), b"{}"
    else:
        file, fine = contract(tmp_path, topics), good()
    with Sidecar(file, kafka, "--registry-url", fake.url) as guard:
        fake.add(f"{topics['raw']}-value", V1, schema_id=1)
        guard.await_ready()
        process, memory = psutil.Process(guard.process.pid), []
        for wave in range(1, WAVES + 1):
            values = (flood(random) if number % GOOD_EVERY else fine for number in range(WAVE))
            past_grace = int(time.time() * 1000) - 60_000
            kafka.produce(topics["raw"], ({"value": value, "timestamp": past_grace} for value in values))
            guard.await_records(wave * WAVE, timeout=200)
            memory.append(process.memory_info().rss)
        seconds = time.monotonic() - began
        assert memory[-1] - memory[0] < MAX_GROWTH
        assert series(guard) < 200
        assert len(guard.output.splitlines()) < 30 + seconds
        # Single look-ups until the allowance is spent, then at most five listings of two requests a second.
        assert len(fake.requests) < 50 + 11 * seconds
        assert guard.metric("records_total", outcome="rejected") == WAVES * (WAVE - WAVE // GOOD_EVERY)
    assert origins(kafka, topics["clean"]) == [(0, offset) for offset in range(0, WAVES * WAVE, GOOD_EVERY)]
