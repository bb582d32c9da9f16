"""How large a transaction may be, so that it ends within its time-out."""

_AIM = 3 / 4
"""Of the time-out."""
_SMALLEST = 1 / 10_000


def next_share(share: float, used: float, committed: bool) -> float:
    """Of the most records, how many to take after a transaction that used this part of its time-out.

    Only a failure shrinks it. A commit has shown that its size fits, and if the brokers made it slow, smaller
    ones would be as slow and carry less.
    """
    if not committed:
        return max(share / 4, _SMALLEST) if used > 1 / 2 else share
    # The time grows at most as the size does, so this growth cannot pass the aim.
    growth = _AIM / max(used, _AIM / 2)
    return min(share * max(growth, 1), 1.0)
