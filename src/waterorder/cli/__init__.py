"""The `waterorder` command. Each subcommand has a module that imports the library only once it runs."""

import logging
import signal
import sys
from importlib import import_module
from typing import Any

import typer

from waterorder.cli.hints import with_options
from waterorder.core.errors import WaterorderError
from waterorder.core.runtime import own_process

# The module `waterorder.cli.NAME_command` holds the function `NAME`.
COMMANDS = (
    *("run", "init", "simulate", "quench", "describe", "classify", "observe", "profile", "correlate"),
    *("train", "evaluate", "validate"),
)


def application() -> typer.Typer:
    app = typer.Typer(
        help="The local structure of water. Units are Å, fs, eV and K.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        passes_on = {"allow_extra_args": True, "ignore_unknown_options": True} if name == "run" else {}
        app.command(context_settings=passes_on)(getattr(import_module(f"waterorder.cli.{name}_command"), name))
    return app


def worded(message: str) -> str:
    """A message of the library's, in terms of the options of the command that is running."""
    group: Any = typer.main.get_command(application())
    flags = {
        name: {option.name: option.opts[0] for option in command.params if option.opts[0].startswith("-")}
        for name, command in group.commands.items()
    }
    own = flags.get(sys.argv[1] if len(sys.argv) > 1 else "", {})
    own |= {"frames": own["select"]} if "select" in own else {}
    return with_options(message, own, {name for each in flags.values() for name in each})


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"Warning: {worded(record.getMessage())}", file=sys.stderr)


def main() -> None:
    logging.getLogger("waterorder").addHandler(_Warnings(logging.WARNING))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that what is done gets saved
    try:
        with own_process():
            application()()
    except (WaterorderError, OSError) as error:
        sys.exit(" ".join(["Error:", worded(str(error)), *getattr(error, "__notes__", [])]))
