"""SparkApplications, each run as a job of the engine."""
