"""The outside world: files, the cluster, metrics, the cache and snapshots."""
