"""A DeePMD model in any of its files: on our kernels if it is plain, else through DeePMD-kit's calculator.

The config uses this, so it loads no array library.
"""

from __future__ import annotations

import hashlib
import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waterorder.core.atomic import replacing
from waterorder.core.errors import InputError
from waterorder.core.runtime import cache_home
from waterorder.io.models.calculators import calculator_potential, started
from waterorder.potentials.description import Description, Precision

if TYPE_CHECKING:
    import numpy as np

    from waterorder.core.system import System
    from waterorder.potentials.contract import Potential
    from waterorder.potentials.deep.model import DeepModel

SUFFIXES = (".dp", ".pb", ".pth")
UNFIXED_PRESSURE = (
    "has no virials and only one volume, so it cannot fix the pressure. The model's may be off by thousands of bar, "
    "and so its density at constant pressure by a fifth. Add virials, or frames at other densities."
)
_INSTALL = "Install it with: pip install 'deepmd-kit[cpu]' for .pb files, or 'deepmd-kit[torch]' for .pth files."

logger = logging.getLogger("waterorder")


def deep_description(source: str | DeepModel) -> Description:
    """Of a file, which is opened only once the potential is built, or of a model in memory."""
    name, files = (source, (source,)) if isinstance(source, str) else ("trained in memory", ())
    builder = partial(_built, cache(partial(_opened, source)) if isinstance(source, str) else lambda: source)
    return Description(name, f"the model {name}", builder, 30.0, files, molecular=False, fitted=True)


def plain_model(path: str | Path) -> DeepModel:
    """It raises `NotPlainError` for a sound model that our kernels do not cover."""
    from waterorder.io.models.dp import NotPlainError, read_model

    if Path(path).suffix not in SUFFIXES[1:] or not Path(path).is_file():
        return read_model(path)
    try:
        return read_model(_converted(Path(path), ".dp"))
    except NotPlainError as error:
        raise NotPlainError(path, error.feature) from None
    except subprocess.CalledProcessError as error:
        raise NotPlainError(path, f"a form that DeePMD-kit cannot convert ({_cause(error)})") from None


def pressure_doubt(potential: Description) -> str | None:
    """Why a model that we trained must not be trusted at constant pressure, if its data is the reason."""
    from waterorder.io.models.dp import settings_of

    is_file = potential.files and potential.name.endswith(".dp")
    record = settings_of(potential.name) if is_file else vars(potential)
    return None if record.get("fixes_pressure", True) else f"The data of {potential.title} {UNFIXED_PRESSURE}"


def _built(
    opened: Any, system: System, positions: np.ndarray, cell: np.ndarray | None, precision: Precision
) -> Potential:
    from waterorder.potentials import deep
    from waterorder.potentials.deep.model import DeepModel

    if isinstance(model := opened(), DeepModel):
        return deep.build(model, system.numbers, positions, cell, precision)
    return calculator_potential(model, system, positions, cell)


def _opened(name: str) -> Any:
    """A `DeepModel`, or DeePMD-kit's calculator."""
    from waterorder.io.models.dp import NotPlainError, settings_of

    path = Path(name)
    if path.suffix == ".dp" and (findings := settings_of(path).get("probe", {}).get("findings")):
        logger.warning(f"{name} failed its probe when it was trained. {' '.join(findings)}")
    try:
        return plain_model(path)
    except NotPlainError as error:
        if path.suffix == ".dp" and not error.runs_as:
            raise
        if not find_spec("deepmd"):
            raise InputError(f"{name} has {error.feature}, so only DeePMD-kit can run it. {_INSTALL}") from None
        logger.warning(f"{name} has {error.feature}, so DeePMD-kit runs it, far more slowly than we run plain se_e2_a.")
        try:  # its evaluator of .dp files gives no forces
            path = _converted(path, error.runs_as) if path.suffix == ".dp" else path
        except subprocess.CalledProcessError as failure:
            raise InputError(f"DeePMD-kit cannot convert {name}: {_cause(failure)}") from None
    return started("deepmd.calculator:DP", {"model": str(path)})


def require_deepmd_kit(purpose: str) -> list[str]:
    """The command that runs it. Another process keeps TensorFlow out of ours."""
    if not (find_spec("deepmd") or shutil.which("dp")):
        raise InputError(f"{purpose} needs DeePMD-kit. {_INSTALL} Elsewhere, `dp convert-backend` converts models.")
    return [sys.executable, "-m", "deepmd"] if find_spec("deepmd") else ["dp"]


def export(source: Path, target: Path) -> None:
    """Write one of our .dp files as .pb or .pth, ready for `dp compress`.

    From version 3.1.3 that wants a learning rate in a .pb file's script, where `dp convert-backend` leaves none. So a
    comment keeps room for one, and is overwritten by as many bytes.
    """
    import h5py

    rate = b'{"learning_rate":{"start_lr":1,"stop_lr":1},"model":{'
    comment = "_" * (len(rate) - len(b'{"model":{"_":"",'))
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(copy := shutil.copyfile(source, Path(folder, "model.dp")), "r+") as file:
            tree = json.loads(file.attrs["json"])
            file.attrs["json"] = json.dumps(tree | {"model_def_script": {"_": comment} | tree["model_def_script"]})
        try:
            content = _convert(copy if target.suffix == ".pb" else source, target.suffix)
        except subprocess.CalledProcessError as error:
            raise InputError(f"The model is in {source}, but DeePMD-kit cannot convert it: {_cause(error)}") from None
    with replacing(target) as temporary:
        temporary.write_bytes(content.replace(b'{"model":{"_":"%b",' % comment.encode(), rate))


def _converted(path: Path, suffix: str) -> Path:
    """Once for each content."""
    target = cache_home() / "waterorder" / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:24]}{suffix}"
    if not target.exists():
        with replacing(target) as temporary:
            temporary.write_bytes(_convert(path, suffix))
    return target


def _convert(path: Path, suffix: str) -> bytes:
    command = [*require_deepmd_kit(f"Reading {path}"), "convert-backend", str(path.resolve()), f"model{suffix}"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        return Path(folder, f"model{suffix}").read_bytes()


def _cause(error: subprocess.CalledProcessError) -> str:
    """The exception among all that DeePMD-kit and its backends print."""
    return str((re.findall(r"^[\w.]*Error\b.*", error.stderr, re.MULTILINE) or [error])[-1])
