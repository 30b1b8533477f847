"""Slicer's three slice views, as nodes and logics. Nothing is drawn."""

from functools import cache

import slicer
import vtk

ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
SIDE_PIXELS = 440


@cache
def add_views(application):
    logics = vtk.vtkCollection()
    for name, orientation in ORIENTATIONS.items():
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(slicer.mrmlScene)
        view = logic.AddSliceNode(name)
        view.SetDefaultOrientation(orientation)
        view.SetOrientation(orientation)
        logic.ResizeSliceNode(SIDE_PIXELS, SIDE_PIXELS)
        logics.AddItem(logic)
    application.SetSliceLogics(logics)
    return logics
