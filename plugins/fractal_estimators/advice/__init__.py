"""Estimators that say what to change."""
