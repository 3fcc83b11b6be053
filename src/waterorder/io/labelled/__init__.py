"""Reading frames with energies and forces."""
