"""Families of features that need no texture matrix and no mesh, and the SABR paper's five."""
