"""Starts an attempt's driver pod, follows it and cleans up after it. `progress` and `ending` are pure."""
