"""Rightsizing policies: what they say, and which one manages a workload."""
