"""The model that `waterorder classify` uses unless it is given another. README.md, beside it, is its card."""

from pathlib import Path

SHIPPED = Path(__file__).with_name("ttm3f.nc")
