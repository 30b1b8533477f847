"""Slicer's three slice views, as its own logic and displayable managers draw them, without a window system."""

from functools import cache

import slicer
import vtk
from vtk.util import numpy_support

ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
SIDE_PIXELS = 520
_MANAGERS = ("Segmentations", "Markups", "ColorLegend")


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


def render(application, name, centre_ras, field_mm):
    """One view around a position, as rows of RGB pixels."""
    logic = application.GetSliceLogicByLayoutName(name)
    view = logic.GetSliceNode()
    logic.ResizeSliceNode(SIDE_PIXELS, SIDE_PIXELS)
    view.SetFieldOfView(field_mm, field_mm, 1)
    view.JumpSliceByCentering(*centre_ras)

    window, renderer, interactor = vtk.vtkRenderWindow(), vtk.vtkRenderer(), vtk.vtkGenericRenderWindowInteractor()
    window.SetOffScreenRendering(True)
    window.SetSize(SIDE_PIXELS, SIDE_PIXELS)
    window.AddRenderer(renderer)
    interactor.SetRenderWindow(window)
    mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
    mapper.SetInputConnection(logic.GetImageDataConnection())
    mapper.SetColorWindow(255)
    mapper.SetColorLevel(127.5)
    actor.SetMapper(mapper)
    renderer.AddViewProp(actor)

    factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
    factory.SetMRMLApplicationLogic(application)
    for kind in _MANAGERS:
        manager = f"vtkMRML{kind}DisplayableManager{'2D' * (kind == 'Segmentations')}"
        if not factory.IsDisplayableManagerRegistered(manager):
            factory.RegisterDisplayableManager(manager)
    managers = factory.InstantiateDisplayableManagers(renderer)
    managers.SetMRMLDisplayableNode(view)
    view.Modified()
    window.Render()

    picture = vtk.vtkWindowToImageFilter()
    picture.SetInput(window)
    picture.Update()
    pixels = numpy_support.vtk_to_numpy(picture.GetOutput().GetPointData().GetScalars())
    managers.SetMRMLDisplayableNode(None)
    return pixels.reshape(SIDE_PIXELS, SIDE_PIXELS, 3)[::-1].copy()
