"""Radiomic features as the IBSI defines them, and those that the published methods add."""

from lungtexture.features.catalogue import AGGREGATIONS, FAMILIES, SLICE_RULES
from lungtexture.features.engine import extract, extract_regions
from lungtexture.features.maps.engine import feature_map
from lungtexture.features.names import PER_VOLUME, Description, describe, feature_names
from lungtexture.features.preparation.masks import largest_slice
from lungtexture.features.preparation.resampled import reach_mm
from lungtexture.features.presets import PRESETS
from lungtexture.features.result import Features
from lungtexture.features.settings import Bins, FeatureSettings

__all__ = [
    "AGGREGATIONS",
    "FAMILIES",
    "PER_VOLUME",
    "PRESETS",
    "SLICE_RULES",
    "Bins",
    "Description",
    "FeatureSettings",
    "Features",
    "describe",
    "extract",
    "extract_regions",
    "feature_map",
    "feature_names",
    "largest_slice",
    "reach_mm",
]
