import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from waterorder.classify.grid import Trial
from waterorder.classify.trials import evaluate
from waterorder.descriptors.sets import NUMERIC
from waterorder.settings.classifiers import ClassifySettings, TwoStateSettings
from waterorder.settings.state import State
from waterorder.studies.local_order.analysis.request import AnalysisTask


def wandering(rng, shape, memory):
    """Unit Gaussian noise whose correlation along the first axis is exp(-lag / memory)."""
    keep = np.exp(-1 / memory)
    noise = rng.normal(size=shape)
    noise[1:] *= np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], noise, axis=0)


def dataset(lsi, features, spacing=25.0, **per_frame):
    variables = {name: (("frame", "molecule"), values) for name, values in (features | {"lsi": lsi}).items()}
    per_frame["time"] = 1000 + spacing * np.arange(len(lsi))
    return xr.Dataset(variables | {name: ("frame", values) for name, values in per_frame.items()})


def mock_water(seed, frames=120, molecules=32, cut=0.5, spacing=25.0):
    """Thermal and inherent runs in which a molecule is LD while a hidden variable exceeds `cut`.

    The inherent d5 is that variable. The thermal d5 and LSI are blurred by unit noise; the rest is noise alone.
    """
    rng, shape = np.random.default_rng(seed), (frames, molecules)
    hidden = wandering(rng, shape, 4)
    lsi = np.where(hidden > cut, 0.14 + rng.gamma(6, 0.015, shape), np.minimum(rng.gamma(3, 0.012, shape), 0.12))
    thermal, inherent = ({name: rng.normal(size=shape) for name in NUMERIC} for _ in range(2))
    thermal["d5"] += hidden
    inherent["d5"] = hidden
    return {
        "thermal": dataset(0.04 * np.exp(0.4 * (hidden + rng.normal(size=shape))), thermal, spacing),
        "inherent": dataset(lsi, inherent, spacing),
    }


def run_cells(runs, *cells, seed=1, **settings):
    """The table of results for runs given as {temperature: {structure: dataset}}."""
    settings = ClassifySettings(**{"gap_fs": 100} | settings).job_settings([Trial(*c) for c in cells])

    def load(structure, temperature, names):
        run = runs[temperature][structure]
        return run[[*names, *(name for name in ("time", "converged") if name in run)]]

    return evaluate(load, list(runs), threshold=0.13, seed=seed, **settings).to_dataframe()


def simulated(temperature, **changes):
    """A state of the paper's water, unless changed."""
    paper = {"name": f"{temperature:g}", "potential": "ttm3f", "made_by": "ttm3f", "density_g_cm3": 1.001}
    return State(temperature_k=temperature, **paper | changes)


def task_for(states):
    return AnalysisTask(
        states=states,
        threshold=0.13,
        splitting=ClassifySettings(gap_fs=0).splitting(),
        seed=0,
        two_state=TwoStateSettings(),
        minimiser="L-BFGS",
        checks={"check": "conjugate gradient"},
        transfer_runs={},
        transfer_equilibration_ps=0,
        shipped_withheld=False,
    )


for helper in (wandering, dataset, mock_water, run_cells, simulated, task_for):
    globals()[f"_{helper.__name__}"] = pytest.fixture(name=helper.__name__, scope="session")(lambda h=helper: h)
