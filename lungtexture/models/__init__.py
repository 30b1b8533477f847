"""Classifiers and survival models, and their validation by patient."""
