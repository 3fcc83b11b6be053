"""Training deep potentials, and the study of how much data they need."""

# Here, so that the config can use them without loading JAX.
PAPER_FITTING = (320, 160, 32, 16)
WIDEST_LAYER = 2048
