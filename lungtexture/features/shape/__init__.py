"""Features of a mask's shape."""
