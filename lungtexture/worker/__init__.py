"""The process that runs the engine beside Slicer.

Slicer itself imports `messages`, so this file imports nothing.
"""
