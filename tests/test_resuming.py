"""Long commands that are stopped, extended or fail, and the caches and outputs around them."""

import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext

import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

import waterorder
from waterorder.cli.hints import with_options
from waterorder.core.errors import InputError, SimulationError
from waterorder.io.frames import load_water
from waterorder.potentials.contract import Field, Potential, Status
from waterorder.potentials.description import Description

RUN = {"potential": "qtip4pf", "molecules": 8, "density": 1.001, "temperature": 300.0, "every": 40}


def counting(steps):
    """A progress display that notes the steps."""
    return lambda title, total: nullcontext(steps.append)


@pytest.mark.parametrize("name", ["md.nc", "md.extxyz"])
def test_more_steps_extend_a_run_to_the_bytes_of_a_whole_one(tmp_path, name):
    whole, extended, taken = tmp_path / f"whole_{name}", tmp_path / name, []
    waterorder.simulate(**RUN, steps=430, output=whole)
    waterorder.simulate(**RUN, steps=250, output=extended)  # its last frame lies off the grid
    waterorder.simulate(**RUN, steps=430, output=extended, progress=counting(taken))

    assert taken[0] == 250
    assert extended.read_bytes() == whole.read_bytes()


def test_an_output_that_was_changed_or_has_other_settings_is_not_extended(tmp_path):
    output, taken = tmp_path / "md.nc", []
    waterorder.simulate(**RUN, steps=80, output=output)
    waterorder.simulate(**RUN, steps=120, seed=1, output=output, progress=counting(taken))
    waterorder.simulate(**RUN, steps=80, output=tmp_path / "other.nc")
    (tmp_path / "other.nc").replace(output)
    waterorder.simulate(**RUN, steps=160, seed=1, output=output, progress=counting(taken))

    assert taken.count(0) == 2
    assert sum(taken) == 280


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_goes_on_to_the_same_bits(tmp_path, stop):
    words = ["waterorder", "simulate", "--threads=1", "--steps=3000000", "-o", "md.nc"]
    words += [f"--{key}={value}" for key, value in RUN.items()]
    # A shell's background jobs ignore SIGINT, and pass that on.
    with subprocess.Popen(
        words, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while not (saved := list(tmp_path.glob("*.resume/state.nc"))) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
    steps, taken = int(xr.load_dataset(saved[0])["done"]) + 100, []
    assert not (tmp_path / "md.nc").exists()

    waterorder.simulate(**RUN, steps=steps, output=tmp_path / "md.nc", progress=counting(taken))
    whole = waterorder.simulate(**RUN, steps=steps)

    assert taken[0] == steps - 100
    assert np.array_equal(load_water(tmp_path / "md.nc")["energy"], whole["energy"])
    assert {path.name for path in tmp_path.iterdir()} == {"md.nc", ".md.nc.restart"}


class Fragile(Potential):
    """It exerts no force, and fails at its 131st call."""

    def start(self, positions, cell):
        return jnp.int32(0)

    def __call__(self, positions, cell, carry, *, virial=False):
        return Field(jnp.float64(0), 0 * positions, carry + 1, jnp.int32(Status.NOT_FINITE) * (carry == 130))


def test_the_frames_before_a_blow_up_are_kept_under_another_name(tmp_path):
    start, fragile = waterorder.simulate(**RUN, steps=1), Description("fragile", "", lambda *_: Fragile(), 1.0)
    with pytest.raises(SimulationError, match=r"(?s)blew up at step 130.*md\.UNFINISHED\.nc"):
        waterorder.simulate(start, potential=fragile, temperature=1, steps=500, every=40, output=tmp_path / "md.nc")

    assert [path.name for path in tmp_path.iterdir()] == ["md.UNFINISHED.nc"]
    assert load_water(tmp_path / "md.UNFINISHED.nc")["time"].values == pytest.approx([20, 40, 60])


def test_a_write_protected_output_is_refused(tmp_path):
    (output := tmp_path / "md.nc").write_text("precious")
    output.chmod(0o444)

    with pytest.raises(InputError, match="write-protected"):
        waterorder.simulate(**RUN, steps=1, output=output)
    assert output.read_text() == "precious"


def compile_something(cache_home):
    script = "from waterorder.core.runtime import configure; configure(1); import jax; print(jax.jit(abs)(-2.0))"
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment["XDG_CACHE_HOME"] = str(cache_home)
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout == "2.0\n"
    assert "cache" not in done.stderr


def test_a_damaged_entry_of_the_compile_cache_is_replaced(tmp_path):
    compile_something(tmp_path)
    (entry,) = tmp_path.glob("waterorder/jax-1/*-cache")
    entry.write_bytes(entry.read_bytes()[:50])
    compile_something(tmp_path)

    assert entry.stat().st_size > 50


def test_a_cache_folder_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    compile_something(tmp_path / "file" / "cache")


def test_a_hint_names_only_options_that_the_command_has():
    message = "It has no cell. Give `cell=none` for a cluster. Skip it with `select`. `a b` stays."

    assert with_options(message, {"cell": "--cell"}, {"cell", "select"}) == (
        "It has no cell. Give --cell none for a cluster. `a b` stays."
    )
