"""SparkConnect: keeps a Spark Connect server running."""
