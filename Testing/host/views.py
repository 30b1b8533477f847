"""Slicer's three slice views, as its own logic and displayable managers draw them, without a window system."""

from functools import cache

import slicer
import vtk
from vtk.util import numpy_support

ORIENTATIONS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
SIDE_PIXELS = 440
_MANAGERS = (
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLColorLegendDisplayableManager",
)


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


class View:
    """Make it before the nodes that it is to draw: the legend's manager only notices new ones. It needs OpenGL."""

    def __init__(self, application, name):
        self._logic = application.GetSliceLogicByLayoutName(name)
        self._window, renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self._window.SetOffScreenRendering(True)
        self._window.SetSize(SIDE_PIXELS, SIDE_PIXELS)
        self._window.SetNumberOfLayers(2)
        self._window.AddRenderer(renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        actor.SetMapper(self._mapper)
        renderer.AddViewProp(actor)

        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(application)
        for manager in _MANAGERS:
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        self._managers = factory.InstantiateDisplayableManagers(renderer)
        self._managers.SetMRMLDisplayableNode(self._logic.GetSliceNode())

    def picture(self, centre_ras, field_mm):
        """Rows of RGB pixels."""
        self._logic.GetSliceNode().SetFieldOfView(field_mm, field_mm, 1)
        self._logic.GetSliceNode().JumpSliceByCentering(*centre_ras)
        self._mapper.SetInputConnection(self._logic.GetImageDataConnection())
        self._window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self._window)
        grabber.Update()
        pixels = numpy_support.vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(SIDE_PIXELS, SIDE_PIXELS, 3)[::-1].copy()
