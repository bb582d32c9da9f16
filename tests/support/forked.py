"""Runs a command in a process of its own that has its libraries loaded, as they take most of a short run.

Of stream-guard itself it holds only what every command imports, so a missing import still shows.
"""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def run_forked(arguments, cwd=None, input=""):
    with TemporaryDirectory() as name:
        files = [Path(name, stream) for stream in _STREAMS]
        files[0].write_text(input)
        process = _FORKS.Process(target=_main, args=(arguments, cwd or Path.cwd(), dict(os.environ), files))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, files[1:]))


def _main(arguments, cwd, environment, files):
    from stream_guard.cli.main import program

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, (file, (stream, mode)) in enumerate(zip(files, _STREAMS.items(), strict=True)):
        with file.open(mode) as opened:
            os.dup2(opened.fileno(), number)
        setattr(sys, stream, os.fdopen(number, mode, 1, closefd=False))
    sys.argv = ["stream-guard", *arguments]
    program()
