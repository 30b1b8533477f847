"""The process that runs the engine beside Slicer, and the tasks that it runs.

Slicer imports the tasks to name them, so each imports the engine within its body. What a task takes and returns must
need nothing that Slicer does not bundle.
"""
