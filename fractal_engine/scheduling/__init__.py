"""Turns estimators' jobs into chunks, and runs those on threads, processes or a Ray cluster."""
