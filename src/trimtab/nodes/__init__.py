"""Why each node is still here, the shape of each pool, and the cheapest fleet."""
