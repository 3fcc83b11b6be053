"""The private interfaces that the descriptors use for speed. A failure here names what a new version changed."""

import numba
import numpy as np
import pytest
from numba.core.caching import NullCache

from waterorder.core.loops import helper, kernel
from waterorder.descriptors.voronoi import _tessellate


@pytest.mark.parametrize("shear", [0, 1])
def test_pyvoro2s_binding_takes_and_returns_what_voronoi_py_expects(shear):
    cell = np.array([[3.0, 0, 0], [shear, 3, 0], [0, 0, 3]])

    (only,) = _tessellate(np.ones((1, 3)), cell)

    assert {"id", "volume", "vertices", "adjacency"} <= only.keys(), "pyvoro2._core changed: see descriptors/voronoi.py"
    assert only["volume"] == pytest.approx(27)
    assert len(only["vertices"]) == len(only["adjacency"]) == (12 if shear else 8)


def test_numba_compiles_helpers_without_its_runtime():
    allocating = helper(lambda: np.zeros(3).sum())

    with pytest.raises(Exception, match="NRT"):  # if it compiles, numba ignores `_nrt`: see core/loops.py
        kernel(lambda: allocating())()


def test_numba_keeps_a_function_s_cache_where_loops_py_replaces_it():
    assert isinstance(numba.njit(lambda: 0)._cache, NullCache), "see core/loops.py"
