"""What every layer shares: units, errors, limits, cells, the system, error bars, compiling, workers, atomic writes."""
