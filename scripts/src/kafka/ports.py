"""Ports for servers that bind them later, or again after an outage."""

import random
import socket
from contextlib import suppress

# Below the ports that the kernel hands out, so no other socket is given one in the meantime.
_UNASSIGNED = range(10_000, 32_768)
# None comes twice, as it still looks free until its server has started.
_untried = random.Random().sample(_UNASSIGNED, len(_UNASSIGNED))


def free_ports(count: int) -> list[int]:
    ports: list[int] = []
    while len(ports) < count:
        port = _untried.pop()
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
    return ports
