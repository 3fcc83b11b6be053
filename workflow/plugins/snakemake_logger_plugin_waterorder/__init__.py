"""The progress display of `waterorder run`. Snakemake's own account of every job stays in .snakemake/log/."""

import logging
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

STAGES = {
    "reading": ("import_trajectory", "deep_download", "deep_data"),
    "simulating": ("simulate", "transfer_simulate", "deep_sample", "active_sample", "active_explore"),
    "quenching": ("quench", "transfer_quench", "displace"),
    "describing": ("describe", "observe_state"),
    "classifying": ("classify", "fit_trees", "fit_graph", "apply_graph"),
    "labelling": ("deep_label", "active_label"),
    "training": ("deep_fit", "active_fit"),
    "validating": ("validation_start", "validation_run"),
    "reporting": (),  # every other rule
}
_PAUSE = 30.0  # seconds, at least, between the lines of progress in a file


class LogHandler(LogHandlerBase):
    writes_to_stream, has_filter = True, True
    writes_to_file = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._total: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        self._stages: dict[int, str] = {}  # of the jobs, by number
        self._held: list[str] = []  # what Snakemake says before the first job, which matters only if none follows
        self._began = self._shown = time.monotonic()
        self._results: Path | None = None  # if the report is up to date

    def emit(self, record: Any) -> None:
        event, text = getattr(record, "event", None), record.getMessage()
        if event == LogEvent.RUN_INFO:
            self._held.clear()
            for rule, count in record.stats.items():
                self._total[_stage(rule)] += count * (rule != "total")
        elif event == LogEvent.JOB_INFO:
            self._stages[record.jobid] = _stage(record.rule_name)
            self._results = Path("results").absolute() if record.rule_name == "report" else self._results
            self._show()
        elif event == LogEvent.JOB_FINISHED:
            self._finish(self._stages.get(record.job_id, "reporting"))
        elif event == LogEvent.JOB_ERROR:
            self._say(f"A job of the rule {record.rule_name} failed. Its log is {', '.join(record.log)}.")
        elif record.levelno >= logging.WARNING:
            if "CalledProcessError" not in text:  # the job has named its cause itself
                self._say(self.format(record))
        elif text.startswith("Nothing to be done"):
            self._held, self._results = [text], Path("results").absolute()
        elif not self._total and event is None:
            self._held.append(text)

    def close(self) -> None:
        for text in self._held:
            self._say(text)
        if self._results and self._done == +self._total and (answers := self._results / "answers.txt").exists():
            self._say(f"\n{answers.read_text(encoding='utf-8').strip()}\n\nThe report: {self._results / 'report.html'}")
        self._held, self._results = [], None
        super().close()

    def _finish(self, stage: str) -> None:
        self._done[stage] += 1
        if (count := self._done[stage]) == self._total[stage]:
            self._say(f"{self._clock()}  Done {stage}: {count} job{'s' * (count > 1)}.")
        self._show()

    def _show(self) -> None:
        """On a terminal the line stays under the cursor, where the next one, or a job's warning, replaces it."""
        left = [stage for stage in STAGES if self._done[stage] < self._total[stage]]
        line = f"{self._clock()}  " + ", ".join(f"{stage} {self._done[stage]}/{self._total[stage]}" for stage in left)
        if left and sys.stderr.isatty():
            self._say(line[: shutil.get_terminal_size().columns - 1], end="\r")
        elif left and (self._shown == self._began or time.monotonic() > self._shown + _PAUSE):
            self._say(line)

    def _say(self, text: str, end: str = "\n") -> None:
        self._shown = time.monotonic()
        print("\x1b[K" * sys.stderr.isatty() + text, end=end, file=sys.stderr, flush=True)

    def _clock(self) -> str:
        minutes, seconds = divmod(round(time.monotonic() - self._began), 60)
        return f"{minutes:3d}:{seconds:02d}"


def _stage(rule: str) -> str:
    return next((stage for stage, rules in STAGES.items() if rule in rules), "reporting")
