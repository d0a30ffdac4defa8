"""Turns plain NumPy for one rollout into one vectorised loop over time."""

from . import functions, linalg, ufuncs  # noqa: F401  (they fill the tables of `traced`)
