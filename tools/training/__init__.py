"""Rebuilds the default segmenter's weights: `python -m tools.training.train`."""
