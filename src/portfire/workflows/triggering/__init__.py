"""Which files and times call for a run of a deployed workflow."""
