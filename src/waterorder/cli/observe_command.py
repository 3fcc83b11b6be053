"""`waterorder observe`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

from waterorder.api.arguments import protect, reader_options, recorded_settings, require_range
from waterorder.cli import options
from waterorder.core import limits, runtime
from waterorder.core.errors import InputError


@options.reads_trajectory
def observe(
    trajectory: Annotated[Path, Argument(metavar="TRAJ", help="A trajectory, compressed or not.")],
    output: options.Output,
    frame_spacing: Annotated[
        float | None, Option(metavar="FS", help="The time between the file's frames.  [default: from the file]")
    ] = None,
    viscosity: Annotated[
        float | None, Option(help="The model's, in mPa s, to correct D for size.  [default: estimated from D]")
    ] = None,
    temperature: Annotated[float | None, Option(help="In K, to go with --viscosity.")] = None,
    threads: options.Threads = None,
    **reading: Any,
) -> None:
    """Measure g(r), density, diffusion, the vibrational spectrum and energy drift, with their errors.

    The output is .nc or .csv. A summary is printed, with the reason for whatever the frames cannot give.
    """
    settings = recorded_settings(**{name: value for name, value in locals().items() if name != "reading"})
    if output.suffix not in (".nc", ".csv"):
        raise InputError(f"Cannot write {output}: its name must end in .nc or .csv.")
    if frame_spacing is not None:
        require_range("frame_spacing", frame_spacing, 0.001, 1e12)
    fluidity = None
    if viscosity is not None and temperature is not None:
        require_range("viscosity", viscosity, 0.005, 1e6)
        require_range("temperature", temperature, *limits.TEMPERATURE)
        fluidity = temperature / viscosity
    elif viscosity is not None or temperature is not None:
        raise InputError("Give --viscosity and --temperature together, or neither.")
    protect([output], [trajectory, *reading.values()])
    runtime.configure(threads)

    from waterorder.api import observe as observing
    from waterorder.core.atomic import replacing
    from waterorder.io.netcdf import write_dataset
    from waterorder.io.trajectories.trajectory import Trajectory
    from waterorder.observables import tables

    with replacing(output) as temporary:
        source = Trajectory(trajectory, **reader_options(reading))
        with runtime.progress("Observing", source.count() if source.quick_to_count else None) as advance:
            results = observing.observe(source, frame_spacing, fluidity, advance)
        if not results.data_vars:
            raise InputError(f"{trajectory} gives none of the properties.\n{results.attrs['notes']}")
        if output.suffix == ".nc":
            write_dataset(results, temporary, settings)
        else:
            tables.long_table(results).to_csv(temporary, index=False, float_format="%.8g")
    echo(f"{trajectory}: {results.attrs['frames']} frames of {results.attrs['molecules']} water molecules")
    echo(tables.text(results))
