"""Writing to the terminal. Text from files, topics and registries always stays text."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

from stream_guard.errors import StreamGuardError

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Spell out control characters, which could otherwise drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", str(text))


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup, and off a terminal never wraps or cuts a line."""
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 10_000
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """Left to Typer, a failure to write would exit 1, which means that faults were found."""
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        # Python flushes once more at exit, and would report the same failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        raise StreamGuardError(f"cannot write to standard output: {error.strerror}") from None


def exit_now(status: int) -> NoReturn:
    """End the process with all of its output, but without Python's or the C libraries' clean-up."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def write_line(text: str) -> None:
    with standard_output() as stream:
        print(text, file=stream)


def say(text: object = "", style: str | None = None) -> None:
    _render(printable(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


def complain(text: str) -> None:
    print(f"error: {printable(text)}", file=sys.stderr)


def print_table(columns: list[str], rows: list[list[object]]) -> None:
    """Columns of integers are right-aligned, with thousands separators."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, name in enumerate(columns):
        numeric = all(type(row[index]) is int for row in rows)
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_cell(value) for value in row))
    _render(table)


def print_json(document: Any) -> None:
    """One document on one line."""
    write_line(json.dumps(document, default=str))


def _render(content: object, **options: Any) -> None:
    terminal = console()
    with standard_output(), terminal.capture() as captured:
        terminal.print(content, **options)
    # Rich pads a table's last column, and the padding makes lines wrap when they are pasted elsewhere.
    write_line("\n".join(line.rstrip(" ") for line in captured.get().removesuffix("\n").split("\n")))


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if type(value) is int else printable(value)
