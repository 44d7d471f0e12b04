"""Watches schedules, folders and buckets, and starts the runs of deployed workflows."""
