"""`waterorder init`."""

from typing import Annotated, Literal

from typer import Argument, Option

from waterorder.cli import options
from waterorder.cli.run_command import LOCAL_CONFIG, PRESETS, WORKFLOW, Preset
from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError


def init(
    job: Annotated[
        Literal["trajectories", "simulate", "potential"] | None,
        Argument(help="A short config: for your own runs, for a model's states, or for your training data."),
    ] = None,
    preset: Annotated[Preset | None, Option(help="Or a preset. The default, quick, has every key.")] = None,
    threads: options.Threads = None,
) -> None:
    """Write a commented ./config.yaml to edit, for `waterorder run`."""
    if job and preset:
        raise InputError(f"Give either '{job}' or `preset`.")
    if LOCAL_CONFIG.exists():
        raise InputError(f"./{LOCAL_CONFIG} exists already. Move it away first.")
    template = WORKFLOW / f"config/init/{job}.yaml" if job else PRESETS[preset or "quick"]
    with replacing(LOCAL_CONFIG) as temporary:
        temporary.write_bytes(template.read_bytes())
    target = " deep_potential" if job == "potential" else ""
    print(f"Wrote {LOCAL_CONFIG}. Edit it, then: waterorder run{target}\nEvery key: {WORKFLOW / 'config/README.md'}")
