"""Voxel-wise maps of a feature."""
