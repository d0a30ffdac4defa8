"""Turns plain NumPy for one rollout into one vectorised loop over time."""
