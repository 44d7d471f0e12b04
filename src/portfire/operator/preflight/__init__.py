"""Says what would change if Portfire took namespaces over from Kubeflow's operator. It only reads."""
