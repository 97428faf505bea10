"""What manifests reserve: per pod, workload and namespace, against quotas and against a node."""
