"""Learned order parameters: which molecules quench into the low-density class, judged without the quench.

Import the module that you need. `grid` loads no array library, `svm` loads numba and the two networks load JAX.
"""
