"""The `waterorder` command. Each subcommand has a module that imports the library only once it runs."""

import sys
from importlib import import_module

import typer

from waterorder.errors import WaterorderError

# The module `waterorder.cli.NAME` holds the function `NAME`.
COMMANDS = (
    "run",
    "init",
    "simulate",
    "quench",
    "describe",
    "observe",
    "classify",
    "train",
    "evaluate",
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
        app.command(context_settings=passes_on)(getattr(import_module(f"waterorder.cli.{name}"), name))
    return app


def main() -> None:
    try:
        application()()
    except (WaterorderError, OSError) as error:
        sys.exit(f"Error: {error}")
