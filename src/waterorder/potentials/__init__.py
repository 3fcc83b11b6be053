"""Models of water behind one contract (`contract.py`). `classical` holds the built-in ones."""
