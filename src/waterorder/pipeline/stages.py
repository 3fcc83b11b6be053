"""What decides whether a job is repeated: its typed settings, and the version of its stage.

Costly results outlive an upgrade. Raise a stage's version when its results were wrong or change their meaning, and
never for faster code or other last bits. tests/workflow/test_stages.py fails if that is forgotten.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from waterorder.core.provenance import package_fingerprint
from waterorder.settings.section import Section

VERSIONS = {
    "import": 1,  # the frames that are read from a user's trajectory
    "md": 1,
    "quench": 1,
    "graph": 1,  # the training of the graph network
    "sample": 1,  # frames to be labelled
    "label": 1,
    "data": 1,  # the data set that is gathered from labelled frames
    "fit": 1,  # the training of a deep potential
    "validation": 1,  # the runs that test a potential
}


class Task(Section):
    """All that decides a job's result, apart from its input files. Its script gets it as `params.task`.

    A field at its default is not recorded. So a new field repeats nothing if its default is what was in effect before
    it, and a default must never change.
    """

    stage: ClassVar[str | None] = None  # in VERSIONS. None is cheap work, repeated whenever the package changes.
    released_rules: ClassVar[tuple[str, ...]] = ()  # the rules whose results of version 0.1 it takes over

    def record(self, version: int | None = None) -> str:
        """As text, since Snakemake compares no objects, and would heed the order of a dict."""
        made_by = version or (VERSIONS[self.stage] if self.stage else package_fingerprint())
        return json.dumps([made_by, self.model_dump(mode="json", exclude_defaults=True)], sort_keys=True)

    def settings(self) -> dict[str, Any]:
        """As its output records it."""
        return self.model_dump(mode="json")

    @classmethod
    def from_release(cls, params: Mapping[str, Any]) -> Self:
        """From the params of version 0.1: its `settings`, and any `ranges`, `model_checksum` and `origins`."""
        return cls.model_validate({name: value for name, value in params.items() if name in cls.model_fields})


def task(make: Task | Callable[[Any], Task] = Task()) -> dict[str, Callable[[Any], Any]]:  # noqa: B008
    """A rule's params, from its task or from a function of its wildcards."""

    def made(wildcards: Any) -> Task:
        return make if isinstance(make, Task) else make(wildcards)

    return {"task": made, "record": lambda wildcards: made(wildcards).record()}
