"""`waterorder quench`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from waterorder.api.arguments import protect, reader_options, recorded_settings, require_range
from waterorder.cli import options
from waterorder.core import limits, runtime


@options.reads_trajectory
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
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Relax each frame to its inherent structure, and write them to .nc or .extxyz."""
    settings = recorded_settings(**{name: value for name, value in locals().items() if name != "reading"})
    reading = reader_options(reading)
    require_range("tolerance", tolerance, *limits.QUENCH_TOLERANCE[precision], f" in {precision} precision")
    protect([output], [trajectory, *reading.values()])
    threads = runtime.configure(threads)

    from waterorder.api.quench import frames_per_chunk, inherent_structures
    from waterorder.io.frames import count_frames, frame_writer, read_water
    from waterorder.io.models.naming import named

    named(potential)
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
