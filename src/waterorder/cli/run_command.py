"""`waterorder run`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Context, Option

from waterorder.cli import options
from waterorder.core.errors import InputError

Preset = Literal["quick", "paper"]

_PACKAGE = Path(__file__).resolve().parents[1]
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]  # a wheel, a checkout
PRESETS = {"quick": WORKFLOW / "config/config.yaml", "paper": WORKFLOW / "config/paper.yaml"}
LOCAL_CONFIG = Path("config.yaml")


def run(
    context: Context,
    preset: Annotated[Preset | None, Option(help="The sizes to start from.  [default: quick]")] = None,
    threads: options.Threads = None,
) -> None:
    """Run the workflow in this folder, with ./config.yaml if there is one. Other options go to Snakemake."""
    arguments = [part for word in context.args for part in (word.split("=", 1) if word.startswith("--") else [word])]
    configs = [PRESETS[preset]] if preset else []
    if LOCAL_CONFIG.exists():
        local = _read(LOCAL_CONFIG)  # Snakemake's own complaint would name neither the file nor the line
        if preset and (clashes := list(_clashes(_read(PRESETS[preset]), local))):
            raise InputError(
                f"./{LOCAL_CONFIG} and --preset {preset} disagree on {', '.join(clashes)}. Leave out --preset, or "
                f"start from that preset in an empty folder: waterorder init --preset {preset}"
            )
        configs.append(LOCAL_CONFIG.resolve())

    # Snakemake heeds only the last --configfile, so ours go first in the user's list.
    given = [index for index, word in enumerate(arguments) if word in ("--configfile", "--configfiles")]
    if not given and not LOCAL_CONFIG.exists() and (stray := LOCAL_CONFIG.with_suffix(".yml")).exists():
        raise InputError(f"./{stray} would be ignored. Rename it to {LOCAL_CONFIG}, or give it with --configfile.")
    ours = ["--configfile", *map(str, configs)] if configs and not given else []
    if given:
        arguments[given[-1] + 1 : given[-1] + 1] = map(str, configs)
    for index, word in enumerate(arguments[:-1]):
        if word == "--profile" and arguments[index + 1] == "slurm" and not Path("slurm").exists():
            arguments[index + 1] = str(WORKFLOW / "profiles/slurm")
    if threads or not any(word in ("--cores", "--jobs", "--profile") or word[:2] in ("-c", "-j") for word in arguments):
        ours += ["--cores", str(threads or "all")]
    command = [sys.executable, "-m", "snakemake", *ours, "--snakefile", str(WORKFLOW / "Snakefile"), *arguments]
    os.execv(sys.executable, command)


def _read(path: Path) -> Any:
    from waterorder.settings.files import read_config

    return read_config(path)


def _clashes(first: Any, second: Any, key: str = "") -> Iterator[str]:
    if isinstance(first, dict) and isinstance(second, dict):
        for name in sorted(first.keys() & second.keys()):
            yield from _clashes(first[name], second[name], f"{key}.{name}")
    elif key and first != second:
        yield key[1:]
