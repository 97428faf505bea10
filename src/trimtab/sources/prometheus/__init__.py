"""Usage history from a Prometheus server."""
