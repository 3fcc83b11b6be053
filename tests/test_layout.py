"""The shape of the package. The order of its layers is checked by `make lint`."""

from collections import defaultdict
from pathlib import Path

import waterorder

PACKAGE = Path(waterorder.__file__).parent


def test_no_loose_module_lies_between_the_packages():
    assert [path.name for path in PACKAGE.glob("*.py")] == ["__init__.py"]


def test_modules_share_a_name_only_if_they_do_one_job_for_several_studies_or_are_catalogues():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("[a-z]*.py"):
        homes[path.name].append(path.relative_to(PACKAGE).parts[0])
    shared = {name for name, found in homes.items() if len(found) > 1 and set(found) != {"studies"}}

    assert shared == {"catalogue.py"}


def test_every_public_function_exists_and_is_documented():
    for name in waterorder.__all__:
        assert getattr(waterorder, name).__doc__, name
