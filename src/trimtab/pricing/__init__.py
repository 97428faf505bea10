"""What a node offers and what it costs."""
