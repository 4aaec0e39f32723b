"""Built-in scenarios and example scripts."""
