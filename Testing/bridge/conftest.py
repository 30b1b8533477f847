from Testing.host.fixtures import installed, need, scene  # noqa: F401

need("slicer", "needs the slicer-core wheel")
