"""Runs a job through spark-submit on this machine."""
