"""Volumes, points and segments against Slicer's own reader, exporter and transforms."""

import numpy as np
import pytest
import slicer
import vtk

from lungtexture.bridge import nodes, segments
from lungtexture.errors import InputError
from lungtexture.image import Volume
from Testing.host import doing
from Testing.phantoms import OBLIQUE, ball, noise, restack

SCANS = {
    "axial": noise((12, 20, 24)),
    "oblique": noise((12, 20, 24), direction=OBLIQUE),
    "left-handed": restack(noise((12, 20, 24), direction=OBLIQUE), flips=(False, False, True)),
    "sagittal": restack(noise((12, 20, 24)), order=(2, 0, 1), flips=(True, False, False)),
}


def blob(scan, radius_mm=5.0, share=0.45):
    return ball(scan.grid, scan.grid.to_patient(np.multiply(scan.shape, share)), radius_mm)


@pytest.fixture
def ct(scene, tmp_path):
    return doing.load(SCANS["oblique"], tmp_path)


@pytest.mark.parametrize("is_moved", [False, True], ids=["plain", "under a transform"])
@pytest.mark.parametrize("name", SCANS)
def test_voxels_points_and_segments_keep_their_place(scene, tmp_path, name, is_moved):
    scan, mask = SCANS[name], blob(SCANS[name])
    ct = doing.load(scan, tmp_path)
    if is_moved:
        doing.put_under(doing.rigid(), ct)
    assert np.array_equal(nodes.read_ct(ct).on_grid(scan.grid).array, scan.array)

    point = scan.grid.to_patient((2, 3, 5))
    assert np.allclose(nodes.read_points(doing.markups("vtkMRMLMarkupsFiducialNode", [point], ct), ct), [point])

    segment = segments.add_segment(segments.add_segmentation("Lesions", ct), "blob", (1, 0, 0), mask, ct)
    inside = slicer.util.arrayFromVolume(ct)[doing.voxels(segment, ct)]
    assert sorted(inside) == sorted(scan.array[mask.array])
    before, voxels = segment.fingerprint(ct), nodes.fingerprint(ct)

    doing.save_and_reopen(tmp_path)
    ct, segment = slicer.util.getNode("scan"), segments.choose_one((slicer.util.getNode("scan Lesions"), "blob"))
    assert np.array_equal(segment.read(ct).on_grid(scan.grid).array, mask.array)
    assert (segment.fingerprint(ct), nodes.fingerprint(ct)) == (before, voxels)
    doing.erase_a_slice(segment, ct)
    assert segment.fingerprint(ct) != before


def test_a_segmentation_is_read_where_its_own_transform_shows_it(ct):
    mask = blob(SCANS["oblique"])
    segment = segments.choose_one(doing.segmentation(ct, blob=mask.array))
    shift = vtk.vtkTransform()
    shift.Translate(doing.RAS * (mask.grid.to_patient((1, 2, 3)) - mask.grid.origin))
    doing.put_under(shift, segment.node)
    shown = doing.voxels(segment, ct)
    assert np.array_equal(shown, np.roll(mask.array, (-1, -2, -3), (0, 1, 2)))
    assert np.array_equal(segment.read(ct).on_grid(mask.grid).array, shown)

    doing.put_under(doing.tilt(), segment.node)
    with pytest.raises(InputError, match="Harden transform"):
        segment.read(ct)


def test_segments_that_share_a_layer_are_read_and_replaced_one_by_one(ct):
    scan = SCANS["oblique"]
    first, second, wide = blob(scan, 3, 0.3), blob(scan, 3, 0.7), blob(scan, 12)
    node = doing.segmentation(ct, first=first.array, second=second.array)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    assert node.GetSegmentation().GetNumberOfLayers() == 1
    one, other = segments.choose(node)
    assert np.array_equal(other.read(ct).on_grid(scan.grid).array, second.array)

    one.write(wide, ct)
    assert np.array_equal(doing.voxels(one, ct), wide.array)
    assert np.array_equal(doing.voxels(other, ct), second.array)
    empty = segments.add_segment(node, "empty", (1, 0, 0), Volume.empty_mask(scan.grid), ct)
    assert empty.read(ct).count() == 0
    doing.paint(empty, first.array, ct)
    assert np.array_equal(empty.read(ct).on_grid(scan.grid).array, first.array)


def test_a_surface_is_filled_without_changing_its_node(ct):
    grid = SCANS["oblique"].grid
    centre = grid.to_patient((5.5, 9.5, 11.5))
    sphere = vtk.vtkSphereSource(center=doing.RAS * centre, radius=7, theta_resolution=60, phi_resolution=60)
    sphere.Update()
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "sphere")

    mask = segments.choose_one(node).read(ct).on_grid(grid)

    assert np.count_nonzero(mask.array ^ ball(grid, centre, 7).array) < 0.02 * mask.count()
    assert not node.GetSegmentation().ContainsRepresentation(segments.LABELMAP)


def test_the_point_under_the_mouse_is_not_yet_a_point(ct):
    points = doing.markups("vtkMRMLMarkupsFiducialNode", [(1, 2, 3), (4, 5, 6)], ct)
    points.UnsetNthControlPointPosition(1)
    assert nodes.read_points(points, ct) == [[1, 2, 3]]


@pytest.mark.parametrize("kind", ["grid", "scaling"])
def test_a_ct_whose_millimetres_are_not_true_is_refused(ct, kind):
    scaling = vtk.vtkTransform()
    scaling.Scale(1, 1, 1.01)
    doing.put_under(doing.tilt() if kind == "grid" else scaling, ct)
    with pytest.raises(InputError, match=r"stretches or bends.*Harden transform"):
        nodes.read_ct(ct)


def test_wrong_nodes_and_names_are_refused(ct, scene):
    array = blob(SCANS["oblique"]).array
    node = doing.segmentation(ct, first=array, second=array)
    for attempt, message in [
        (lambda: nodes.read_ct(None), "No CT is chosen"),
        (lambda: nodes.read_ct(node), "No CT is chosen"),
        (lambda: nodes.read_ct(slicer.vtkMRMLScalarVolumeNode()), "no longer in the scene"),
        (lambda: nodes.read_ct(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode")), "is empty"),
        (lambda: segments.choose((node, "third")), "0 segments are named 'third'.*'first', 'second'"),
        (lambda: segments.choose_one(node), "2 were given"),
        (lambda: segments.SceneSegment(node, "gone").read(ct), "no longer in the scene"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_a_table_keeps_numbers_exact_and_text_as_text(scene):
    table = scene.AddNewNodeByClass("vtkMRMLTableNode")
    nodes.fill_table(table, [{"case": "007", "value": 1 / 3}, {"case": None, "extra": 2}])
    content = table.GetTable()
    assert [content.GetColumnByName("case").GetValue(row) for row in range(2)] == ["007", ""]
    assert np.array_equal(slicer.util.arrayFromTableColumn(table, "value"), [1 / 3, np.nan], equal_nan=True)
