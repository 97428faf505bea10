"""Where a pod fits. Every feature that places pods calls this one model."""
