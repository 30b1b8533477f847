"""The texture matrices and their features."""
