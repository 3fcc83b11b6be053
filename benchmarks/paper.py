"""Where the time of a finished run went, from Snakemake's records of its jobs.

python benchmarks/paper.py results
"""

import json
import sys
from collections import Counter
from pathlib import Path

STAGES = {
    "simulate": "MD",
    "quench": "quenches",
    "describe": "descriptors",
    "observe_state": "analysis and report",
    "displace": "checks of the labels",
    "fit_trees": "boosted trees",
    "fit_graph": "graph network, training",
    "apply_graph": "graph network, scoring",
    "transfer_simulate": "transfer runs",
    "transfer_quench": "transfer runs",
    "local_order_chapter": "analysis and report",
    "report": "analysis and report",
}

records = (
    json.loads(path.read_text()) for path in Path(sys.argv[1], "provenance/metadata").rglob("*") if path.is_file()
)
minutes, counts = Counter(), Counter()
for log, record in {record["log"][0]: record for record in records}.items():  # a job has a record per output
    stage = STAGES.get(record["rule"], record["rule"])
    if "/check" in log:
        stage = STAGES["displace"]
    elif record["rule"] == "classify":
        stage = "the paper's networks" if "/network" in log else "the paper's SVMs and the baselines"
    minutes[stage] += (record["endtime"] - record["starttime"]) / 60
    counts[stage] += 1

print("| work | jobs | minutes of one core |\n|---|---|---|")
for stage, spent in minutes.most_common():
    print(f"| {stage} | {counts[stage]} | {spent:.1f} |")
print(f"| **all** | {counts.total()} | **{minutes.total():.0f}** |")
