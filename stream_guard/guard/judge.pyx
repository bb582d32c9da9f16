# cython: auto_pickle=False
"""Takes a message's key and value each to its writer's route."""

cimport cython
from libc.string cimport memcmp

from stream_guard.guard.route cimport Judged, Route, judged

from stream_guard.guard.route import rejected
from stream_guard.rules.cdc.envelope import ROWLESS, op_of
from stream_guard.verdict import MAX_BYTES, Fault, Outcome, Reason, Verdict

cdef enum:
    MAX_REMEMBERED = 1024
    AT_HAND = 16

cdef Py_ssize_t LARGEST = MAX_BYTES
cdef Judged NO_KEY = Judged(rejected(Fault(Reason.MISSING_FIELD, None, "the contract requires a key", part="key")))
cdef Judged KEY_NOT_TEXT = Judged(rejected(Fault(Reason.MALFORMED_PAYLOAD, None, "the key is not UTF-8", part="key")))
cdef Judged NO_TOMBSTONE = Judged(rejected(Fault(Reason.NULL_NOT_ALLOWED, "$", "the contract refuses tombstones")))


@cython.final
cdef class Prefix:
    cdef bytes text
    cdef Route route

    def __init__(self, text, route):
        self.text, self.route = text, route


@cython.final
cdef class PartJudge:
    """Remembers the router's answers by the bytes that name a writer, and knows no framing itself."""

    def __init__(self, router):
        self.router, self.id_headers = router, router.id_headers
        self.by_prefix, self.by_headers, self.at_hand = {}, {}, [None] * AT_HAND

    cdef Judged judge(self, bytes message, headers, timestamp, key, double received, double grace):
        cdef tuple ids = self.ids_in(headers) if headers else ()
        cdef Route route = None
        cdef Py_ssize_t start = 0
        if 0 < len(message) <= LARGEST:
            if ids:
                route = self.by_headers.get(ids)
            elif (start := self.prefix_size) <= len(message):
                route = self.by_start(message, start)
        if route is not None:
            return route.judge(message, message, start, headers, timestamp, key)
        # The registry gets `grace` seconds from the record's making to learn its schema. So its refusal
        # counts only if it was asked after that, and after the record was known to exist.
        made = received if timestamp is None or timestamp < 0 else min(received, timestamp / 1000)
        return self.judge_stranger(message, headers, timestamp, key, ids, max(received, made + grace))

    cdef inline Route by_start(self, bytes message, Py_ssize_t size):
        """Several writers often take turns, and their ids mostly differ in the last byte."""
        cdef const unsigned char* start = message
        cdef Py_ssize_t slot = start[size - 1] % AT_HAND if size else 0
        cdef Prefix known = <Prefix>self.at_hand[slot]
        if known is None or len(known.text) != size or memcmp(<char*>known.text, start, size):
            if (known := self.by_prefix.get(message[:size])) is None:
                return None
            self.at_hand[slot] = known
        return known.route

    cdef tuple ids_in(self, headers):
        cdef tuple ids = ()
        for name, value in headers:
            if name in self.id_headers:
                ids += (name, value)
        return ids

    cdef Judged judge_stranger(self, bytes message, headers, timestamp, key, tuple ids, double refused_since):
        result, route, start = self.router.judge(message, headers, timestamp, refused_since, key)
        if route is None:
            return result
        if len(self.by_prefix) + len(self.by_headers) >= MAX_REMEMBERED:
            self.by_prefix, self.by_headers, self.at_hand = {}, {}, [None] * AT_HAND
        if not ids:
            self.by_prefix[message[:start]], self.prefix_size = Prefix(message[:start], route), start
        elif start == 0:
            self.by_headers[ids] = route
        return result


@cython.final
cdef class Judge:
    """Every message of a contract is judged here, whoever asks."""

    def __init__(self, contract, values, keys):
        self.values, self.keys = PartJudge(values), PartJudge(keys) if keys else None
        self.needs_key, self.takes_tombstones = contract.key.required, contract.tombstones == "pass"
        self.cdc, self.has_text_keys = contract.cdc, contract.key.format == "string"
        views = tuple([Verdict(Outcome.ACCEPTED, None) for _ in contract.views])
        self.tombstone = Verdict(Outcome.ACCEPTED, None, views=views)

    cpdef Judged judge(self, bytes value, bytes key, headers, timestamp, double received, double grace):
        """Never waits: it raises SchemaPending instead.

        `received` is the earliest time, in epoch seconds, at which the message is known to have existed.
        An id stays pending until the message is `grace` seconds old, by that or by its timestamp.
        """
        cdef Judged result
        cdef object seen_key = key
        if key is None:
            if self.needs_key:
                if self.cdc is None or value is None:
                    return NO_KEY
                # Judged first, which waits for a schema that is yet to reach the registry.
                result = self.values.judge(value, headers, timestamp, None, received, grace)
                return result if op_of(self.values.router.as_written(value, headers)) in ROWLESS else NO_KEY
        elif self.keys is not None:
            result = self.keys.judge(key, headers, timestamp, None, received, grace)
            verdict, seen_key = result.verdict, result.record
            if verdict.fault is not None:
                return judged(rejected(verdict.fault._replace(part="key"), verdict.schema_id), None, None)
        elif self.has_text_keys:
            try:
                seen_key = key.decode("utf-8")
            except UnicodeDecodeError:
                return KEY_NOT_TEXT
        if value is not None:
            return self.values.judge(value, headers, timestamp, seen_key, received, grace)
        if not self.takes_tombstones:
            return NO_TOMBSTONE
        views = tuple([judged(view, None, headers) for view in self.tombstone.views])
        return Judged(self.tombstone, None, headers, views)
