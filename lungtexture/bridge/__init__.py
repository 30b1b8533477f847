"""What the three Slicer modules share. It runs inside Slicer, and imports only what Slicer bundles.

`steps`, `child`, `installer` and `engine` run the engine in another process. `nodes`, `segments` and `records` turn
scene nodes into plain data and back. `lesions`, `shells` and `results` are the scene as the modules see it.
`layers` and `views` decide what is on screen, `upkeep` keeps it true, and `panels` holds the windows' parts.
"""
