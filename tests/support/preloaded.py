"""What `forked` loads once."""

from importlib import import_module

for name in (
    "stream_guard.cli.main",
    "confluent_kafka.admin",
    "httpx2",
    "rich.console",
    "rich.table",
    "structlog",
):
    import_module(name)
