"""Whether the inherent LSI shows two states, their free energies, and how long a molecule stays in each."""
