"""Joins sizes and nodes into one ranked plan, priced in nodes that really go."""
