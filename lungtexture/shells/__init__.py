"""Regions in and around a lesion, in millimetres from its surface."""

from lungtexture.shells.build import Shells, build_shells, reach_mm, rinds
from lungtexture.shells.perturbation import PERTURBATIONS, perturb
from lungtexture.shells.settings import RIND_REGIONS, ShellSettings

__all__ = ["PERTURBATIONS", "RIND_REGIONS", "ShellSettings", "Shells", "build_shells", "perturb", "reach_mm", "rinds"]
