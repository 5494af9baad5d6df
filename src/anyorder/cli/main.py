"""The `anyorder` command: its subcommands, its exit codes and how it fails."""

import io
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Group, Parameter, UnusedCliTokensError

from anyorder._version import __version__
from anyorder.cli import (
    audit,
    augment,
    cache,
    compare,
    decide,
    dialogues,
    evaluate,
    inspect,
    judge,
    lm_eval,
    positions,
    proxy,
    scan,
    serve,
    tools,
)
from anyorder.cli.flags import note_typed, reporting_usage
from anyorder.errors import AnyOrderError, AnyOrderWarning, naming_flags
from anyorder.masking import remember_quoted
from anyorder.reports.progress import say
from anyorder.reports.terminal import console_for

app = App(
    name="anyorder",
    help="Find, measure and remove order dependence in models.",
    help_epilogue="Exit 0: done. 1: an audit or a gate did not pass. "
    "2: bad input or a failed model. Add --debug for a traceback.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    config=note_typed,
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS = {
    "Questions with options": (
        evaluate.demo,
        evaluate.evaluate,
        decide.decide,
        serve.serve,
        inspect.inspect,
        augment.augment,
        lm_eval.lm_eval,
    ),
    "Judges, agents and functions": (scan.scan, judge.judge, tools.tools, proxy.proxy, audit.audit),
    "Long prompts and dialogues": (positions.positions, dialogues.mutate, dialogues.history),
    "Results and upkeep": (compare.compare, cache.cache),
}
for _title, _commands in _COMMANDS.items():
    _group = Group.create_ordered(_title)
    for _position, _command in enumerate(_commands):
        app.command(_command, group=_group, sort_key=_position)


class _SayingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.levelname.title()}: {record.getMessage()}")


_LOG_HANDLER = _SayingHandler(logging.WARNING)


def _dispatch(arguments: list[str]) -> int:
    logging.getLogger("anyorder").addHandler(_LOG_HANDLER)
    seen = set()

    def show(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            say(f"Warning: {message}")

    with warnings.catch_warnings(), naming_flags(), reporting_usage():
        warnings.simplefilter("always", AnyOrderWarning)
        warnings.showwarning = show
        code: int | None = app(
            arguments, console=console_for(sys.stdout), exit_on_error=False, print_error=False
        )
    sys.stdout.flush()
    return code or 0


def _explain(error: Exception, arguments: list[str]) -> str:
    if isinstance(error, AnyOrderError):
        return str(error)
    if isinstance(error, CycloptsError):
        command = f"{arguments[0]} " if arguments and arguments[0] in app else ""
        is_stray = isinstance(error, UnusedCliTokensError)
        hint = "join a list with commas, put a text with spaces in quotes, or " if is_stray else ""
        return f"{error}\nFix: {hint}see `anyorder {command}--help`."
    if isinstance(error, MemoryError):
        return "Out of memory.\nFix: take fewer rows, use JSON Lines, or free some memory."
    if isinstance(error, OSError):
        return f"{error}.\nFix: check the path, its permissions and the free space on its disk."
    return f"{type(error).__name__}: {error}\nFix: run again with --debug, and report the traceback."


def run(argv: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    arguments = [argument for argument in argv if argument != "--debug"]
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        say("Interrupted.")
        return 130
    except Exception as error:
        if isinstance(error, BrokenPipeError):
            say("Stopped: standard output was closed.")
            return 141  # as a shell reports a closed pipe
        remember_quoted(error.__cause__ or error)
        if "--debug" in argv:
            say(traceback.format_exc().rstrip())
        say(f"Error: {_explain(error, arguments)}")
        return 2


def _open_closed_streams() -> None:
    """Python leaves them None, and `print` would then put our notes among the data."""
    if sys.stdout is None:
        reading, writing = os.pipe()  # with no reader, so that data sent there is not taken for delivered
        os.close(reading)
        sys.stdout = os.fdopen(writing, "w")
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    sys.stderr = sys.stderr or Path(os.devnull).open("w")  # noqa: SIM115


def main() -> None:
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Already dealt with. Python would flush once more at exit, and print a traceback.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)
