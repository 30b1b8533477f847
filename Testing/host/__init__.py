"""A stand-in for Slicer's application around the real MRML scene of the `slicer-core` wheel."""
