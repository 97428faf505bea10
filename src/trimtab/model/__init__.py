"""The vocabulary that every other layer shares: quantities, objects, pod arithmetic, usage and findings."""
