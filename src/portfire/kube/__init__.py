"""A thin Kubernetes client that knows nothing of Spark."""
