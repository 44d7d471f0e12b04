"""Carries the runs of workflows through, as a series of ordinary jobs."""
