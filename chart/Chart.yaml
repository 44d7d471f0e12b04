apiVersion: v2
name: portfire
description: Runs SparkApplications, in place of the Kubeflow Spark Operator
type: application
version: 0.1.0
appVersion: "0.1.0"
