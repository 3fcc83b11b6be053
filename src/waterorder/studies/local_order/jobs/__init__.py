"""What the local-order study's jobs do beyond calling a command's function."""
