"""The convolutional filters of the IBSI's second chapter."""

from lungtexture.filters.bank import apply, reach_mm, response_names, responses
from lungtexture.filters.padding import AIR_HU, padding_as_air
from lungtexture.filters.settings import Filter, Gabor, Laws, LoG, Mean, Riesz, Simoncelli, Wavelet

__all__ = [
    "AIR_HU",
    "Filter",
    "Gabor",
    "Laws",
    "LoG",
    "Mean",
    "Riesz",
    "Simoncelli",
    "Wavelet",
    "apply",
    "padding_as_air",
    "reach_mm",
    "response_names",
    "responses",
]
