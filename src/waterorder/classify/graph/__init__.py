"""A graph network that tells a molecule's class from the positions and orientations around it, in one thermal frame."""
