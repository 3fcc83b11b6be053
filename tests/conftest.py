import os
import sys
import sysconfig
from pathlib import Path

import pytest

from waterorder.core.runtime import configure

configure(threads=1)
# The commands that tests start are those of this environment, whether or not it is active.
os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


@pytest.fixture(scope="module", autouse=True)
def empty_caches():
    """After hundreds of different kernels in one process, jaxlib 0.10.2 has crashed in its cache of traces."""
    yield
    if "jax" in sys.modules:
        sys.modules["jax"].clear_caches()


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
