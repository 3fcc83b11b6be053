"""Can a potential be trusted? Simulate, observe and judge."""
