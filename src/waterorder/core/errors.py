"""The failures that a user can mend. Entry points print these without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class WaterorderError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(WaterorderError, ValueError):
    """A file, option or setting that cannot be used."""


class SimulationError(WaterorderError, RuntimeError):
    """A calculation that broke down on acceptable input."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to a misspelt word, or lists them all."""
    choices = list(choices)
    near = [choice for choice in choices if choice.startswith(f"{word}_")] or get_close_matches(word, choices, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(choices)}."
