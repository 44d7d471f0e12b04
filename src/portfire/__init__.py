"""One control plane for Apache Spark jobs."""

__version__ = "0.1.0"
