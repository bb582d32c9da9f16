"""The `stream-guard` command."""

import sys
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from stream_guard.cli.memory import load_libraries_bare, tune_for_batches
from stream_guard.cli.output import complain, exit_now, write_line
from stream_guard.errors import StreamGuardError, UsageError

COMMANDS = (
    "demo",
    "run",
    "validate",
    "dlq",
    "audit",
    "diff",
    "check",
    "register",
    "init",
    "lineage",
    "profile",
)
"""Each is a module here that holds a function `command`, or for a group a Typer `app`."""


def _show_version(asked: bool) -> None:
    if asked:
        write_line(f"stream-guard {version('stream-guard')}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keep bad records off a Kafka topic, exactly once.

    Exit status: 0 fine, 1 rejections or breaking changes found, 2 bad usage or contract, 3 could not judge.
    """


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    # Typer's own tracebacks can print local variables, which hold payloads and passwords.
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        module = import_module(f"stream_guard.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name)(module.command)
    return app


def program() -> None:
    """The command as a process of its own. A program that goes on afterwards calls `main` instead."""
    try:
        main()
    except SystemExit as ending:
        if sys.argv[1:2] == ["run"] and isinstance(ending.code, int):
            # Kafka's clients have threads of their own, which may still be at work. An orderly
            # exit would wait for them, or take OpenSSL and the interpreter away from under them.
            exit_now(ending.code)
        raise


def main() -> None:
    tune_for_batches()
    # Loading only the command that was asked for keeps the sidecar small and quick to start.
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        if asked == ("run",):
            load_libraries_bare()
        build_app(asked or COMMANDS)(prog_name="stream-guard")
    except StreamGuardError as error:
        complain(str(error))
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # noqa: BLE001 (Python would exit 1, which says that faults were found)
        if isinstance(error, OSError) and error.filename is not None:
            complain(f"cannot open {error.filename}: {error.strerror}")
            sys.exit(UsageError.exit_code)
        # Without its message, which could quote a payload.
        frames = traceback.extract_tb(error.__traceback__)[:-4:-1]
        where = " < ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        complain(f"stopped by a fault in stream-guard ({type(error).__name__} at {where}); please report it")
        sys.exit(StreamGuardError.exit_code)
