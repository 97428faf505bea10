"""List prices: the built-in table, refreshed copies of it, and the user's own rates."""
