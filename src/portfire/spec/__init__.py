"""`JobSpec`, its parsers and the resource footprint. Reads files, and does no other I/O."""
