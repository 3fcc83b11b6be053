"""Run every benchmark, or those named, one after another, and print the tables of docs/speed.md.

Use an idle machine. The peers are the dependency group `benchmark`. The deep-potential rows also need DEEPMD_BIN, the
folder of DeePMD-kit's `dp` and `lmp`; DEEPMD_DATA, a DeePMD system of 192 atoms; and DEEPMD_MODEL, a .dp model.
"""

import os
import subprocess
import sys
from pathlib import Path

BENCHMARKS = {
    "kernels": ["128", "1024", "4096"],
    "gromacs": ["128", "1024", "4096"],
    "cores": [],
    "path_integrals": [],
    "descriptors": [],
    "describe": [],
    "observe": [],
    "classifiers": [],
    "deep_training": ["$DEEPMD_DATA", "$DEEPMD_BIN"],
    "deep_md": ["$DEEPMD_MODEL", "$DEEPMD_BIN"],
    "entry_points": [],
    "classify": [],
}

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"Unknown: {', '.join(sorted(unknown))}. Choose from: {', '.join(BENCHMARKS)}.")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}\n", flush=True)
    if unset := [word for word in BENCHMARKS[name] if word.startswith("$") and word[1:] not in os.environ]:
        print(f"Skipped: it needs {' and '.join(unset)}.")
    else:
        arguments = map(os.path.expandvars, BENCHMARKS[name])
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments], check=True)
