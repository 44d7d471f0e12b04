"""Kubeflow's SparkApplication, translated to a `JobSpec`."""
