"""Our generated loops, and what they assume of XLA."""

import re
from pathlib import Path

import equinox as eqx
import jax
import numpy as np
import pytest
from ase.calculators.lj import LennardJones

from waterorder.core import executables, kept, lanes, machine_code, runtime
from waterorder.core.compiling import compiled
from waterorder.io.models.naming import named
from waterorder.potentials import evaluator
from waterorder.potentials.columns import Columns
from waterorder.potentials.four_site import FourSite


def test_xla_s_call_frame_begins_as_machine_code_py_assumes():
    header = re.sub(r"//.*", "", Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text())
    fields = {
        "CallFrame": "api ctx stage args rets",
        "Args": "size types args",
        "Rets": "size types rets",
        "Buffer": "dtype data",
        "Api_Version": "major_version minor_version",
    }
    assert re.search(r"#define XLA_FFI_API_MAJOR 0\b", header)
    for name, expected in fields.items():
        found = re.findall(r"(\w+);", re.search(rf"struct XLA_FFI_{name} {{(.*?)}};", header, re.DOTALL)[1])
        assert " ".join(found[2:]).startswith(expected), name


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 3e-6), (np.float64, 1e-14)])
def test_arithmetic_in_lanes_is_numpy_s_also_under_vmap(dtype, error):
    x = np.random.default_rng(0).uniform(0.1, 30, (2, 21)).astype(dtype)

    def function(x):
        return [lanes.exp(-x), lanes.where(x < 9, lanes.rsqrt(x) ** 7, 2 - x)]

    with jax.enable_x64():
        found = np.asarray(jax.vmap(lambda row: machine_code.mapped(function, [row], 2), out_axes=1)(x))

    assert found == pytest.approx(np.stack([np.exp(-x), np.where(x < 9, x**-3.5, 2 - x)]), rel=error, abs=0)


def test_columns_list_each_pair_once_in_any_cell_and_survive_any_input():
    rng, count = np.random.default_rng(0), 40
    columns = Columns(count, (2, 1, 5), (4, 3, 14), slots=400, parts=2)
    images = np.indices([9] * 3).reshape(3, -1).T - 4

    @jax.jit
    def listed(centres, cell, radius):
        found = columns.find(centres.T, cell, radius)
        *_, partners, ends, _ = found.lists
        filled = np.arange(columns.room) < ends.reshape(2, -1)[:, -1:]
        return (filled & (partners != columns.places - 1)).sum(), found.complete

    with jax.enable_x64():
        for trial in range(20):
            cell = np.diag(rng.uniform(6, 14, 3)) + rng.uniform(-1, 1, (3, 3))
            fractions = rng.random((count, 3)) ** 3 if trial % 2 else rng.integers(0, 4, (count, 3)) / 4
            centres, radius = fractions @ cell, rng.uniform(2, 7)
            distances = np.linalg.norm(centres[:, None, None] - centres[:, None] + images @ cell, axis=-1)
            pairs, complete = listed(centres + rng.integers(-3, 3, (count, 3)) @ cell, cell, radius)
            assert complete
            assert pairs == ((distances < radius).sum() + count) // 2
        assert not listed(centres, cell / 10, radius)[1]
        assert not listed(centres, cell * np.nan, radius)[1]
        assert listed(centres * np.nan, cell, radius)[0] == 0


def test_equinox_marks_an_absent_field_as_executables_py_assumes():
    assert type(eqx._module._flatten.MISSING).__name__ == "_Missing"


def test_damaged_code_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [kept.made(b"key", lambda content=content: content) for content in (b"first", b"second")] == [b"first"] * 2
    (entry,) = (tmp_path / "waterorder" / "kernels").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])

    assert kept.made(b"key", lambda: b"third") == b"third"


def test_a_command_loads_its_kernels_without_tracing_but_never_another_s(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    dimer = np.array([[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0], [2.9, 0, 0], [3.3, 0.4, 0.76], [3.3, 0.4, -0.76]])

    def forces(name):
        """As a new process finds them."""
        monkeypatch.setattr(evaluator, "_evaluate", compiled(evaluator._evaluate.__wrapped__, ("virial",)))
        with runtime.own_process():
            return evaluator.Evaluator(named(name).build(dimer, None))(dimer, None).forces

    traced = forces("spce")
    monkeypatch.setattr(FourSite, "__call__", lambda *_, **__: 1 / 0)

    assert np.array_equal(forces("spce"), traced)
    with pytest.raises(ZeroDivisionError):
        forces("spc")
    monkeypatch.setattr(executables, "package_fingerprint", lambda: "an upgrade")
    with pytest.raises(ZeroDivisionError):
        forces("spce")
    assert executables.key_of(evaluator.start.__wrapped__, LennardJones) is None
