"""What a run keeps in its folder, so that it can resume."""
