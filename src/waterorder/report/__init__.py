"""The report: one chapter for each study, joined into one self-contained page."""
