"""Carries out the scheduler's commands, and feeds the results back to it."""
