"""From a CT and masks to the voxels and grey levels that are measured."""
