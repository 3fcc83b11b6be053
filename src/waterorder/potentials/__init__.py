"""Models of water behind one contract (`contract.py`). `registry` holds the built-in ones."""
