"""Results as JSON, YAML, a terminal table, Markdown and CSV."""
