"""Constant-pressure runs of 216 molecules made by GROMACS, which owe nothing to our own MD."""

import re
import subprocess
from math import radians, sin
from pathlib import Path

from waterorder.potentials.rigid_models import RIGID_MODELS

# GROMACS has no quartic bond. q-TIP4P/F's is the expansion of this Morse bond.
FLEXIBLE = "[ bonds ]\n1 2 3 0.09419 485.72 22.87\n1 3 3 0.09419 485.72 22.87\n[ angles ]\n2 1 3 1 107.4 367.56\n"
_TOPOLOGY = """[ defaults ]
1 2
[ atomtypes ]
OW 8 15.9994 0 A {sigma} {epsilon}
HW 1 1.008 0 A 0 0
MW 0 0 0 D 0 0
[ moleculetype ]
SOL 2
[ atoms ]
1 OW 1 SOL OW 1 {on_oxygen}
2 HW 1 SOL HW1 1 {charge}
3 HW 1 SOL HW2 1 {charge}
{site}{shape}[ exclusions ]
1 2 3 {fourth}
2 3 {fourth}
3 {fourth}
[ system ]
water
[ molecules ]
SOL 216
"""
_SITE = "4 MW 1 SOL MW 1 {charge}\n[ virtual_sites3 ]\n4 1 2 3 1 {a} {a}\n"
_SETTINGS = """coulombtype=PME
rcoulomb=0.8
rvdw=0.8
DispCorr=EnerPres
tcoupl=v-rescale
tc-grps=System
tau-t=1
pcoupl=C-rescale
tau-p=2
compressibility=4.5e-5
gen-vel=yes
gen-seed=1
ld-seed=1
"""


def gromacs_run(folder: Path, model: str, kelvin: float, bar: float, ps: float, frames: int) -> tuple[Path, Path]:
    """The xtc and the tpr of a run from GROMACS's own box. A finished run in the folder is not repeated."""
    folder, flexible = folder / f"{model}_{kelvin:g}_{bar:g}_{ps:g}_{frames}", model == "qtip4pf"
    rigid = RIGID_MODELS["tip4p2005" if flexible else model]  # they share their charges and their dispersion
    if not (folder / "confout.gro").exists():
        folder.mkdir(parents=True, exist_ok=True)

        def gmx(*words: object) -> str:
            return subprocess.run(
                ["gmx", *map(str, words)], cwd=folder, check=True, capture_output=True
            ).stdout.decode()

        bond, site = rigid.geometry.bond / 10, _SITE.format(charge=-2 * rigid.charge, a=rigid.hydrogen_weight / 2)
        span = 2 * bond * sin(radians(rigid.geometry.angle / 2))
        topology = _TOPOLOGY.format(
            **rigid._asdict() | {"sigma": rigid.sigma / 10},
            on_oxygen=0 if rigid.m_distance else -2 * rigid.charge,
            site=site if rigid.m_distance else "",
            fourth=4 if rigid.m_distance else 1,
            shape=FLEXIBLE if flexible else f"[ settles ]\n1 1 {bond} {span}\n",
        )
        steps = round(ps / (dt := 0.0005 if flexible else 0.002))
        state = f"dt={dt}\nnsteps={steps}\nnstxout-compressed={steps // frames}\n"
        state += f"ref-t={kelvin}\ngen-temp={kelvin}\nref-p={bar}\n"
        (folder / "topol.top").write_text(topology)
        (folder / "grompp.mdp").write_text(_SETTINGS + state)
        boxes = Path(re.findall(r"Data prefix:\s*(.*)", gmx("--version"))[0], "share/gromacs/top")
        gmx("grompp", "-c", boxes / ("tip4p.gro" if rigid.m_distance else "spc216.gro"))
        gmx("mdrun", "-nt", 1)
    return folder / "traj_comp.xtc", folder / "topol.tpr"
