import subprocess
import sys

RUN_AND_LIST = """
import atexit, sys
from stream_guard.cli import main
from stream_guard import contract_file
contract_file.load_contracts = lambda _: sys.exit()
large = ("structlog", "rich", "pygments", "jsonschema_rs", "cramjam", "asyncio")
large += ("stream_guard.deadletter.settler",)
atexit.register(lambda: print(*(name for name in large if name in sys.modules)))
sys.argv = ["stream-guard", "run", "orders", "--bootstrap-servers", "127.0.0.1:1"]
main.main()
"""


def test_the_sidecar_starts_without_libraries_that_it_may_never_need():
    assert subprocess.check_output([sys.executable, "-c", RUN_AND_LIST], text=True).split() == ["structlog"]


def test_a_library_that_was_loaded_without_asyncio_gets_it_when_it_needs_it():
    code = """
from stream_guard.cli.memory import load_libraries_bare
load_libraries_bare()
import asyncio, structlog
asyncio.run(structlog.get_logger().ainfo("awaited"))
"""
    assert "awaited" in subprocess.check_output([sys.executable, "-c", code], text=True)
