"""The parts that the modules' windows share. Of the bridge, only this package imports Qt."""
