"""Tests that run inside an installed 3D Slicer: `SLICER=path python run.py desktop`."""
