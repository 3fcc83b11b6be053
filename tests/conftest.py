import gc
import os
import sys
import sysconfig
from pathlib import Path

import pytest

from waterorder.core.runtime import configure

configure(threads=1)
# The commands that tests start are those of this environment, whether or not it is active.
os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@pytest.fixture(autouse=True)
def room_for_kernels():
    """Each compiled kernel takes memory maps, and Linux ends a process that wants more than 65,530."""
    maps = Path("/proc/self/maps")
    if "jax" in sys.modules and maps.exists() and maps.read_bytes().count(b"\n") > 35_000:
        sys.modules["jax"].clear_caches()
        gc.collect()


@pytest.fixture(scope="session")
def outside_data():
    """The folder of other people's data, which the project cannot ship."""
    if not os.environ.get("WATERORDER_TEST_DATA"):
        pytest.skip("needs other people's data: set WATERORDER_TEST_DATA (see docs/development.md)")
    return Path(os.environ["WATERORDER_TEST_DATA"])


@pytest.fixture(scope="session")
def reference():
    """The folder of reference cases that were computed for this project."""
    return Path(__file__).parent / "reference"
