"""The models that `waterorder classify` uses unless it is given another. README.md, beside them, is their card."""

from pathlib import Path

# By the potential whose quench each predicts.
MODELS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.nc"))}


def shipped_model(potential: str) -> Path | None:
    return MODELS.get(potential)


SHIPPED = MODELS["ttm3f"]

# The MD that it learned from. Another run with these settings retraces it.
TRAINING_RUN = {"seed": 1, "potential": "ttm3f", "molecules": 128}
TRAINING_PS = (50.0, 87.0)  # from the start of equilibration, validation frames included
