"""Learned order parameters: which molecules quench into the low-density class, judged from their descriptors.

Import the module that you need. `grid` loads no array library, `svm` loads numba and `network` loads JAX.
"""
