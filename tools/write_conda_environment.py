"""Repeat the pins of envs/requirements.txt in envs/environment.yaml, which Snakemake copies away from other files."""

import re
from pathlib import Path

ENVS = Path(__file__).parents[1] / "envs"
HEAD = """# Written by `make pin`. environment.post-deploy.sh adds waterorder itself.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
"""


def environment() -> str:
    pins = re.findall(r"^(\S+==.*?) \\$", (ENVS / "requirements.txt").read_text(), re.MULTILINE)
    return HEAD + "".join(f'      - "{pin}"\n' for pin in pins)


if __name__ == "__main__":
    (ENVS / "environment.yaml").write_text(environment())
