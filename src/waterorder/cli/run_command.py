"""`waterorder run`."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from typer import Context, Option

from waterorder.cli import options
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.runtime import cache_home

Preset = Literal["quick", "paper", "wikfeldt"]

_PACKAGE = Path(__file__).resolve().parents[1]
WORKFLOW = _PACKAGE / "_workflow" if (_PACKAGE / "_workflow").is_dir() else _PACKAGE.parents[1]  # a wheel, a checkout
PRESETS = {name: WORKFLOW / f"config/{'config' if name == 'quick' else name}.yaml" for name in get_args(Preset)}
LOCAL_CONFIG = Path("config.yaml")
_SCRATCH = Path(".snakemake/waterorder")
# The options that ask for Snakemake's own account of the jobs, in place of our progress display.
_OWN_ACCOUNT = r"--(dry-?run|logger|verbose|quiet|printshellcmds)|-[fFkp]*[npq]\w*"


def run(
    context: Context,
    preset: Annotated[Preset | None, Option(help="The sizes to start from.  [default: quick]")] = None,
    threads: options.Threads = None,
) -> None:
    """Run the workflow in this folder, with ./config.yaml if there is one. Other options go to Snakemake."""
    arguments = [part for word in context.args for part in (word.split("=", 1) if word.startswith("--") else [word])]
    given = [index + 1 for index, word in enumerate(arguments) if word in ("--configfile", "--configfiles")]
    configs = _configs(preset, others=bool(given))
    if given:  # Snakemake heeds only the last --configfile, so ours go first in the user's list
        theirs = list(takewhile(lambda word: Path(word).is_file(), arguments[given[-1] :]))
        arguments[given[-1] : given[-1] + len(theirs)] = [*configs, *(_readable(Path(word)) for word in theirs)]
    ours = ["--configfile", *configs] if configs and not given else []
    for index, word in enumerate(arguments[:-1]):
        if word == "--profile" and arguments[index + 1] == "slurm" and not Path("slurm").exists():
            arguments[index + 1] = str(WORKFLOW / "profiles/slurm")
    if threads or not any(word in ("--cores", "--jobs", "--profile") or word[:2] in ("-c", "-j") for word in arguments):
        ours += ["--cores", str(threads or "all")]
    if not any(re.fullmatch(_OWN_ACCOUNT, word) for word in arguments):
        ours += ["--logger", "waterorder"]
        paths = [os.environ.get("PYTHONPATH"), str(WORKFLOW / "workflow/plugins")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if cache_home() != usual:  # it cannot be written. Snakemake needs one too, and the jobs should share theirs.
        os.environ["XDG_CACHE_HOME"] = str(_SCRATCH.absolute())
    command = [sys.executable, "-m", "snakemake", *ours, "--snakefile", str(WORKFLOW / "Snakefile"), *arguments]
    os.execv(sys.executable, command)


def _configs(preset: str | None, others: bool) -> list[str]:
    """The preset's file and ./config.yaml."""
    from waterorder.settings.files import read_config

    configs = [str(PRESETS[preset])] if preset else []
    if not LOCAL_CONFIG.exists():
        if not others and (stray := LOCAL_CONFIG.with_suffix(".yml")).exists():
            raise InputError(f"./{stray} would be ignored. Rename it to {LOCAL_CONFIG}, or give it with --configfile.")
        return configs
    if preset and (clashes := list(_clashes(read_config(PRESETS[preset]), read_config(LOCAL_CONFIG)))):
        raise InputError(
            f"./{LOCAL_CONFIG} and --preset {preset} disagree on {', '.join(clashes)}. Leave out --preset, or "
            f"start from that preset in an empty folder: waterorder init --preset {preset}"
        )
    return [*configs, _readable(LOCAL_CONFIG)]


def _readable(path: Path) -> str:
    """A copy that Snakemake can read. It knows only UTF-8, refuses a file of comments, and names no faulty line."""
    import yaml

    from waterorder.settings.files import read_config

    text = yaml.safe_dump(read_config(path), sort_keys=False).encode()
    copy = _SCRATCH.absolute() / f"{path.stem}-{hashlib.sha256(text).hexdigest()[:12]}.yaml"
    copy.parent.mkdir(parents=True, exist_ok=True)
    with replacing(copy) as temporary:
        temporary.write_bytes(text)
    return str(copy)


def _clashes(first: Any, second: Any, key: str = "") -> Iterator[str]:
    if isinstance(first, dict) and isinstance(second, dict):
        for name in sorted(first.keys() & second.keys()):
            yield from _clashes(first[name], second[name], f"{key}.{name}")
    elif key and first != second:
        yield key[1:]
