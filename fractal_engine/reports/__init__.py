"""Runs analyses, and turns what they yield into a page and files."""
