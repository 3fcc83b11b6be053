"""The inputs that simulations accept, shared by the commands and the config. A range excludes its lower end."""

CLUSTER_MOLECULES = 2048  # a cluster holds every pair in memory
BOX_MOLECULES = 32768
TEMPERATURE = (0.0, 2000.0)  # K
DENSITY = (0.001, 2.0)  # g/cm³, of a new box
PRESSURE = (-5000.0, 100_000.0)  # bar
BROKEN_BOND = 2.0  # Å: a molecule with a longer O-H bond has come apart
RUNAWAY_ENERGY = 0.05  # eV per molecule: a change of the conserved energy that counts as a breakdown
THERMOSTAT_STEPS = 10  # the shortest relaxation time of a thermostat, in time steps
QUENCH_TOLERANCE = {"single": (0.099, 1000.0), "double": (1e-5, 1000.0)}  # meV/Å; below it lies rounding noise
INNER_STEP = 0.5  # fs: the longest step of a flexible molecule on its own surface
LONGEST_STEP = {"flexible": 2.5, "rigid": 5.0, "ring": 1.0}  # fs
DRIFT = 1e-7  # eV per molecule and fs: long steps that gain energy faster are stopped
DRIFT_NOISE = 0.015  # eV: over the root of the number of molecules, more than their conserved energy wavers
BEADS = 256
