"""ScheduledSparkApplication: makes a SparkApplication at each tick of a schedule."""
