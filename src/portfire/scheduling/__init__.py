"""Deciding what happens to jobs. Nothing here does I/O or reads a clock."""
