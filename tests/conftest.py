import os
from pathlib import Path

import pytest

from waterorder.core.runtime import configure

configure(threads=1)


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
