"""Portfire beside a baseline, in the same run. `scripts/bench --help` says how to run them."""
