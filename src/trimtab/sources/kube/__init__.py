"""Read-only access to a Kubernetes API server."""
