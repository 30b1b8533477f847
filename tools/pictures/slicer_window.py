"""Draw the pictures of docs/slicer.md: `python -m tools.pictures.slicer_window`. It needs Mesa's EGL or OSMesa."""

import os
import tempfile
from pathlib import Path

import slicer
from PIL import Image

from lungtexture import synthetic
from lungtexture.studies.demo import write_cohort
from Testing.host import standalone
from Testing.host.application import ROOT
from Testing.host.views import View

GAP_PIXELS = 8


def save(name, pictures):
    width = sum(each.width + GAP_PIXELS for each in pictures) - GAP_PIXELS
    sheet, left = Image.new("RGB", (width, max(each.height for each in pictures)), "white"), 0
    for picture in pictures:
        sheet.paste(picture, (left, 0))
        left += picture.width + GAP_PIXELS
    sheet.save(ROOT / "docs" / "images" / f"slicer-{name}.png", optimize=True)


def one_patient(app):
    axial, coronal = (View(slicer.app.applicationLogic(), name) for name in ("Red", "Green"))
    outliner = app.select("SemiAutoSeg")
    app.click(outliner.ui.demo)
    panels = [app.screenshot("SemiAutoSeg")]

    rind = app.select("RadiomicsRind")
    rind.ui.regions.collapsed = False
    app.click(rind.ui.build)
    panels.append(app.screenshot("RadiomicsRind"))

    texture = app.select("RecurrenceTexture")
    texture.ui.months.value = 4.0
    app.click(texture.ui.analyze)
    save("panels", [*panels, app.screenshot("RecurrenceTexture")])

    centre = slicer.util.arrayFromMarkupsControlPoints(outliner.lesion.line).mean(axis=0)
    views = [axial.picture(centre, 120), coronal.picture(centre, 120)]
    app.click(texture.ui.entropy_map)
    save("views", [Image.fromarray(each) for each in (*views, axial.picture(centre, 120))])


def a_cohort(app):
    slicer.mrmlScene.Clear()
    window = app.select("RecurrenceTexture")
    sections = (window.ui.case_section, window.ui.cohort_section, window.ui.model_section)

    def unfold(*shown):
        for section in sections:
            section.collapsed = section not in shown
        app.settle()

    cohort, model = window.cohort.ui, window.model.ui
    unfold(window.ui.cohort_section)
    cohort.cases.currentPath, cohort.folder.currentPath = (
        str(write_cohort(synthetic.cohort(), Path("synthetic"))),
        "run",
    )
    app.settle()
    for button in (cohort.run, cohort.next, cohort.next):
        app.click(button)
    panels = [app.screenshot("RecurrenceTexture")]

    unfold(window.ui.model_section)
    model.features.currentPath, model.folder.currentPath = "run/features.csv", "model"
    app.settle()
    model.label.currentText = "recurrence"
    app.settle()
    app.click(model.train)
    panels.append(app.screenshot("RecurrenceTexture"))

    model.prevalence.value, window.ui.months.value = 10.0, 4.0
    unfold(window.ui.case_section, window.ui.model_section)
    app.click(model.apply)
    unfold(window.ui.case_section)
    save("cohort", [*panels, app.screenshot("RecurrenceTexture")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # So that the pictures show short, relative paths.
        application = standalone.start(Path(folder))
        one_patient(application)
        a_cohort(application)
        os.chdir(ROOT)
