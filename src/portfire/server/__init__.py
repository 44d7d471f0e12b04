"""The process that holds the engine, and its HTTP interface."""
