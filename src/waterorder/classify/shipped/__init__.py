"""The model that `waterorder classify` uses unless it is given another. README.md, beside it, is its card."""

from pathlib import Path

SHIPPED = Path(__file__).with_name("ttm3f.nc")

# The MD that it learned from. Another run with these settings retraces it.
TRAINING_RUN = {"seed": 1, "potential": "ttm3f", "molecules": 128}
TRAINING_PS = (50.0, 87.0)  # from the start of equilibration, validation frames included
