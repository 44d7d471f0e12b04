"""Serves the Kubeflow Spark Operator's custom resources."""
