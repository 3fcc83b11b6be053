"""`waterorder init`."""

from typing import Annotated

from typer import Option

from waterorder.cli import options
from waterorder.cli.run_command import LOCAL_CONFIG, PRESETS, Preset
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError


def init(
    preset: Annotated[Preset, Option(help="The sizes to start from.")] = "quick",
    threads: options.Threads = None,
) -> None:
    """Write a commented ./config.yaml to edit, for `waterorder run`."""
    if LOCAL_CONFIG.exists():
        raise InputError(f"./{LOCAL_CONFIG} exists already. Move it away first.")
    with replacing(LOCAL_CONFIG) as temporary:
        temporary.write_bytes(PRESETS[preset].read_bytes())
    print(f"Wrote {LOCAL_CONFIG}. Edit it, then: waterorder run\nEvery key: {PRESETS[preset].with_name('README.md')}")
