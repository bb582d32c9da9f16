"""`python -m tests.chaos.stalling HOW FILE run ...` is a guard that stalls just before its first transaction.

It creates FILE, and goes on once that is deleted. To `freeze` also stops the client's own threads.
To `strand` also keeps the client from rejoining its group, as librdkafka sometimes fails to.
"""

import signal
import sys
import time
from pathlib import Path

from stream_guard.cli.main import program
from stream_guard.kafka.transactions import Transactions
from stream_guard.pipeline import intake

how, file = sys.argv.pop(1), Path(sys.argv.pop(1))
begin = Transactions.begin


def stall_then_begin(self):
    Transactions.begin = begin
    file.touch()
    if how == "freeze":
        signal.raise_signal(signal.SIGSTOP)
    while file.exists():
        time.sleep(0.05)
    time.sleep(1)  # For the client to learn that it has lost its place in the group.
    begin(self)


def poll_then_give_up(self, interleave, poll=intake.Intake.poll):
    had_partitions = bool(self.assigned)
    poll(self, interleave)
    if had_partitions and not self.assigned:
        self.consumer.unsubscribe()
        self.poll = lambda interleave: None  # An assignment may already be on its way.


Transactions.begin = stall_then_begin
if how == "strand":
    intake.Intake.poll, intake._REJOIN_SECONDS = poll_then_give_up, 2
program()
