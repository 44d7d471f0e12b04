"""Graphs of steps: what they mean, which of them share a Spark application, and what runs next. No I/O."""
