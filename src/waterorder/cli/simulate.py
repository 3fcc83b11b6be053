"""`waterorder simulate`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from waterorder import limits, runtime
from waterorder.cli import options
from waterorder.errors import InputError
from waterorder.ice_lattice import ICE_DENSITY


def simulate(
    potential: options.PotentialName,
    temperature: Annotated[float, Option(help="In K, of the first velocities and of the thermostat.")],
    steps: Annotated[int, Option(min=1, help="How many time steps to take.")],
    output: options.Output,
    molecules: Annotated[int | None, Option(min=1, max=limits.BOX_MOLECULES, help="Start from a new box.")] = None,
    start: Annotated[Path | None, Option(help="Start from the last selected frame of this file.")] = None,
    ice: Annotated[bool, Option("--ice", help="Make the new box proton-disordered ice Ih.")] = False,
    ensemble: Annotated[
        Literal["nvt", "nve", "npt"], Option(help="nvt uses a Nosé-Hoover chain; npt adds a Monte Carlo barostat.")
    ] = "nvt",
    density: Annotated[float | None, Option(help="Of a new box, in g/cm³.  [default: 1.0; ice 0.917]")] = None,
    pressure: Annotated[float | None, Option(help="For npt, in bar.  [default: 1.0]")] = None,
    barostat: Annotated[
        Literal["isotropic", "per-axis"] | None,
        Option(help="How npt changes the cell. A crystal needs per-axis.  [default: isotropic; per-axis with --ice]"),
    ] = None,
    every: Annotated[int, Option(min=1, help="Steps between frames. The last step is always written.")] = 50,
    timestep: Annotated[float, Option(help="In fs.")] = 0.5,
    thermostat_time: Annotated[float, Option(help="The thermostat's relaxation time, in fs.")] = 100.0,
    keep_velocities: Annotated[bool, Option("--keep-velocities", help="Use those of --start.")] = False,
    seed: options.Seed = 0,
    precision: options.Precision = "single",
    topology: options.Topology = None,
    types: options.Types = None,
    cell: options.Cell = None,
    frames: options.Frames = None,
    length_unit: options.LengthUnit = None,
    threads: options.Threads = None,
) -> None:
    """Run molecular dynamics of water, and write frames to .nc or .extxyz."""
    settings = {name: str(value) if isinstance(value, Path) else value for name, value in locals().items()}
    reading: dict[str, Any] = {
        "topology": topology,
        "types": types,
        "cell": cell,
        "frames": frames,
        "length_unit": length_unit,
    }
    if (molecules is None) == (start is None):
        raise InputError("Give either --molecules or --start.")
    if start is None and (keep_velocities or any(reading.values())):
        raise InputError("--keep-velocities, --topology, --types, --cell, --frames and --length-unit need --start.")
    if start is not None and (density is not None or ice):
        raise InputError("--density and --ice describe a new box. With --start the cell is the file's.")
    if ensemble != "npt" and (pressure is not None or barostat):
        raise InputError("--pressure and --barostat need --ensemble npt.")
    density = (ICE_DENSITY if ice else 1.0) if density is None else density
    pressure = 1.0 if pressure is None else pressure
    options.require_range("--pressure", pressure, *limits.PRESSURE)
    options.require_range("--temperature", temperature, *limits.TEMPERATURE)
    options.require_range("--density", density, *limits.DENSITY)
    options.require_range("--timestep", timestep, 0, 10)
    options.require_range("--thermostat-time", thermostat_time, limits.THERMOSTAT_STEPS * timestep, 1e9)
    options.protect(output, start, topology, Path(cell) if cell else None)
    runtime.configure(threads)

    from collections import deque

    import numpy as np

    from waterorder import units
    from waterorder.dynamics import Simulation, start_box, warm_up
    from waterorder.dynamics.barostat import Barostat
    from waterorder.dynamics.ice import ice_box
    from waterorder.dynamics.integrators import Integrator, NoseHooverChain, VelocityVerlet
    from waterorder.dynamics.settling import settled_box
    from waterorder.io.frames import frame_writer, read_water
    from waterorder.io.potential import check_potential, load_potential
    from waterorder.stages.simulate import recorded

    check_potential(potential)
    rng = np.random.default_rng(seed)
    integrator: Integrator = VelocityVerlet(timestep)
    if ensemble != "nve":
        integrator = NoseHooverChain(timestep, units.BOLTZMANN * temperature, thermostat_time)
    with frame_writer(output, settings) as append:
        box: np.ndarray | None
        if start is None:
            assert molecules is not None
            if ice:
                positions, box = ice_box(molecules, density, rng)
            else:
                new_box = settled_box if potential.endswith(".dp") else start_box
                positions, box = new_box(molecules, density, temperature, rng)
        else:
            reading["frames"] = frames or "-1:"
            frame = deque(read_water(start, **reading), maxlen=1)[0].isel(frame=-1)
            positions, box = frame["coordinates"].values, frame["cell"].values if "cell" in frame else None
            if keep_velocities and "velocities" not in frame:
                raise InputError(f"{start} has no velocities. Leave out --keep-velocities to draw new ones.")
        simulation = Simulation(integrator, load_potential(potential, positions, box, precision), positions, box)
        if start is None:
            with runtime.progress("Warming up", None):
                warm_up(simulation, temperature, rng)
        elif keep_velocities:
            simulation.set_velocities(frame["velocities"].values)
        else:
            simulation.draw_velocities(temperature, rng)
        if ensemble == "npt":
            per_axis = ice if barostat is None else barostat == "per-axis"
            simulation.hold_pressure(Barostat(pressure * units.BAR, units.BOLTZMANN * temperature, seed, per_axis))
        with runtime.progress("Simulating", steps) as advance:
            for chunk in recorded(simulation, steps, every, advance):
                append(chunk)
