"""Runs a job on Kubernetes, from a driver pod built here."""
