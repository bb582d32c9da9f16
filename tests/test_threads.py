import threading
import weakref

import pytest

from stream_guard.threads import Threads
from tests.support.kafka import eventually


def thread_of_a_call(threads):
    return threads.submit(threading.current_thread).result(30)


def test_calls_that_block_hold_up_no_other():
    threads, all_in = Threads(), threading.Barrier(21, timeout=30)
    for _ in range(20):
        threads.submit(all_in.wait)
    assert all_in.wait() in range(21)


def test_a_call_that_fails_raises_for_its_caller():
    with pytest.raises(ZeroDivisionError):
        Threads().submit(lambda: 1 / 0).result(30)


def test_free_threads_are_used_again_until_they_are_dismissed():
    threads = Threads(idle_seconds=60)
    used = {thread_of_a_call(threads) for _ in range(200)}
    assert len(used) < 50
    eventually(lambda: threads.dismiss() or not any(thread.is_alive() for thread in used))


def test_no_call_is_lost_to_a_thread_that_is_just_giving_up():
    threads = Threads(idle_seconds=1e-6)
    used = {thread_of_a_call(threads) for _ in range(2000)}
    eventually(lambda: not any(thread.is_alive() for thread in used))


def test_a_free_thread_keeps_nothing_of_its_last_call():
    threads, client = Threads(idle_seconds=60), threading.Event()
    watched = weakref.ref(client)
    threads.submit(client.set)
    del client
    eventually(lambda: watched() is None)
    threads.dismiss()
