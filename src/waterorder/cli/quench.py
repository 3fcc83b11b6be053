"""`waterorder quench`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from waterorder import limits, runtime
from waterorder.cli import options


def quench(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="Frames of pure water, in any format that we read.")],
    potential: options.PotentialName,
    output: options.Output,
    method: Annotated[Literal["lbfgs", "cg", "steepest"], Option(help="The minimiser.")] = "lbfgs",
    tolerance: Annotated[float, Option(help="The largest force left on an atom, in meV/Å.")] = 5.0,
    max_evaluations: Annotated[
        int | None, Option(min=1, max=10**9, help="Force calls per attempt.  [default: by method]")
    ] = None,
    precision: options.Precision = "single",
    topology: options.Topology = None,
    types: options.Types = None,
    cell: options.Cell = None,
    frames: options.Frames = None,
    length_unit: options.LengthUnit = None,
    threads: options.Threads = None,
) -> None:
    """Relax each frame to its inherent structure, and write them to .nc or .extxyz."""
    settings = {name: str(value) if isinstance(value, Path) else value for name, value in locals().items()}
    reading: dict[str, Any] = {name: settings[name] for name in ("topology", "types", "cell", "frames", "length_unit")}
    options.require_range(f"In {precision} precision, --tolerance", tolerance, *limits.QUENCH_TOLERANCE[precision])
    options.protect(output, trajectory, topology, Path(cell) if cell else None)
    threads = runtime.configure(threads)

    from waterorder.io.frames import count_frames, frame_writer, read_water
    from waterorder.io.potential import check_potential
    from waterorder.stages.quench import frames_per_chunk, inherent_structures

    check_potential(potential)
    converged = evaluations = 0
    with frame_writer(output, settings) as append:
        total = count_frames(trajectory, **reading)
        with runtime.progress("Quenching", total) as advance:
            for chunk in inherent_structures(
                read_water(trajectory, chunk=frames_per_chunk(threads), **reading),
                potential=potential,
                precision=precision,
                method=method,
                tolerance_mev_per_angstrom=tolerance,
                max_evaluations=max_evaluations,
                threads=threads,
                progress=advance,
            ):
                append(chunk)
                converged += int(chunk["converged"].sum())
                evaluations += int(chunk["evaluations"].sum())
    print(
        f"{converged} of {total} frames converged, in {evaluations / total:.0f} force calls on average.",
        file=sys.stderr,
    )
