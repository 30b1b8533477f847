"""Rebuilds the default segmenter's weights: `python -m Testing.training.train`."""
