"""DeepPot-SE, compatible with DeePMD-kit."""

from waterorder.potentials.deep.potential import build

__all__ = ["build"]
