"""The settings of each filter, and the names of its responses. Letters and orders run along x, y, z."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import combinations_with_replacement, product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from lungtexture.options import Options

Padding = Literal["mirror", "nearest", "zero", "periodic"]
Pooling = Literal["max", "mean"]

LAWS_TAPS = {
    "L3": (1, 2, 1),
    "E3": (-1, 0, 1),
    "S3": (-1, 2, -1),
    "L5": (1, 4, 6, 4, 1),
    "E5": (-1, -2, 0, 2, 1),
    "S5": (-1, 0, 2, 0, -1),
    "W5": (-1, 2, 0, -2, 1),
    "R5": (1, -4, 6, -4, 1),
}
_HIGHEST_RIESZ_ORDER = 4

ONE_OR_SEVERAL = BeforeValidator(lambda value: (value,) if isinstance(value, str | int | float) else value)
Length = Annotated[float, Field(ge=0.1, le=100)]
Lengths = Annotated[tuple[Length, ...], ONE_OR_SEVERAL, Field(min_length=1, max_length=64)]
Levels = Annotated[tuple[Annotated[int, Field(ge=1, le=4)], ...], ONE_OR_SEVERAL, Field(min_length=1, max_length=4)]
Names = Annotated[tuple[str, ...], ONE_OR_SEVERAL, Field(max_length=512)]


class _Filter(Options):
    type: str
    dimensions: Literal[2, 3] = 3
    """2 filters each axial slice on its own."""
    padding: Padding = "mirror"
    """What lies beyond the edge of the scan."""

    def _name(self, *parts: Any) -> str:
        """A response's name: the type, the parts that are given, and whatever else departs from the defaults."""
        planar = self.dimensions == 2 and self.type not in ("laws", "wavelet", "gabor") and "2D"
        words = (self.type, *parts, planar, self.padding != "mirror" and self.padding)
        return "_".join(word for word in words if word)

    def _words(self, letters: Iterable[str], pooled: bool) -> tuple[str, ...]:
        """Every choice of a letter per axis. Under pooling, one order stands for all."""
        if pooled:
            return tuple(map("".join, combinations_with_replacement(letters, self.dimensions)))
        return tuple(map("".join, product(letters, repeat=self.dimensions)))

    def _check_words(self, words: Iterable[str], letters: Iterable[str]) -> None:
        for word in words:
            if not re.fullmatch(f"({'|'.join(letters)}){{{self.dimensions}}}", word):
                raise ValueError(
                    f"with dimensions = {self.dimensions}, '{word:.20}' must be {self.dimensions} of "
                    f"{', '.join(letters)} in a row"
                )


class Mean(_Filter):
    """The mean over a box: `support` voxels wide, or `support_mm` wide on every axis."""

    type: Literal["mean"] = "mean"
    support: Annotated[int, Field(ge=3, le=513)] | None = None
    support_mm: Length | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.support is None) == (self.support_mm is None):
            raise ValueError("give the mean filter either 'support' or 'support_mm'")
        if self.support and self.support % 2 == 0:
            raise ValueError("'support' must be odd, so that the box has a centre")
        return self

    def names(self) -> list[str]:
        return [self._name(f"{self.support}vox" if self.support else f"{self.support_mm:g}mm")]


class LoG(_Filter):
    """The Laplacian of a Gaussian, at one or several scales."""

    type: Literal["log"] = "log"
    sigma_mm: Lengths
    truncate: Annotated[float, Field(ge=3, le=8)] = 4.0
    """The kernel's half-width in sigmas."""
    normalised: bool = False
    """Multiply by sigma squared, so that the response is in HU whatever the voxel size."""

    def names(self) -> list[str]:
        cut = self.truncate != 4 and f"cut{self.truncate:g}"
        return [self._name(f"{sigma:g}mm", cut, self.normalised and "norm") for sigma in self.sigma_mm]


class Laws(_Filter):
    """Laws kernels such as `L5E5S5`; by default all that L5, E5 and S5 make."""

    type: Literal["laws"] = "laws"
    kernels: Names = ()
    pooling: Pooling | None = None
    """How to join the responses to all right-angle rotations of a kernel."""
    energy_delta: Annotated[int, Field(ge=0, le=250)] | None = None
    """Give the mean absolute response within this many voxels."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_words(self.kernels, LAWS_TAPS)
        if self.pooling == "mean" and any(re.search("[EW]", word) for word in self.words()):
            raise ValueError("the mean over the rotations of an E or W kernel is zero everywhere, so pool by 'max'")
        return self

    def words(self) -> tuple[str, ...]:
        return self.kernels or self._words(("L5", "E5", "S5"), self.pooling is not None)

    def names(self) -> list[str]:
        energy = self.energy_delta is not None and f"energy{self.energy_delta}"
        return [self._name(word, self.pooling and f"rot{self.pooling}", energy) for word in self.words()]


class Wavelet(_Filter):
    """Bands such as `HLH` of the undecimated separable wavelet transform; by default all."""

    type: Literal["wavelet"] = "wavelet"
    wavelet: str = "coif1"
    level: Levels = (1,)
    bands: Names = ()
    pooling: Pooling | None = None
    """How to join the responses to all right-angle rotations of a band's kernel."""

    @field_validator("wavelet")
    @classmethod
    def _check_wavelet(cls, name: str) -> str:
        if name != "coif1":
            import pywt

            if name not in pywt.wavelist(kind="discrete"):
                raise ValueError("name a discrete wavelet of PyWavelets, such as haar, db2, sym4, coif1 or bior1.3")
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_words(self.bands, "LH")
        return self

    def words(self) -> tuple[str, ...]:
        return self.bands or self._words("LH", self.pooling is not None)

    def names(self) -> list[str]:
        return [
            self._name(self.wavelet, word, level > 1 and f"level{level}", self.pooling and f"rot{self.pooling}")
            for level, word in product(self.level, self.words())
        ]


class Gabor(_Filter):
    """The modulus of the response to a plane wave under a Gaussian, in the axial plane."""

    type: Literal["gabor"] = "gabor"
    dimensions: Literal[2, 3] = 2
    """3 averages the axial, coronal and sagittal planes."""
    sigma_mm: Length
    lambda_mm: Length
    gamma: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    """How much narrower the Gaussian is across the wave than along it."""
    theta_deg: Annotated[tuple[float, ...], ONE_OR_SEVERAL, Field(min_length=1, max_length=64)] = (0.0,)
    """The wave's directions, from x towards y. Each gives a response."""
    theta_step_deg: Annotated[float, Field(ge=1, le=90)] | None = None
    """Pool over the directions at this step, from `theta_deg` through half a turn."""
    pooling: Pooling = "mean"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pooling != "mean" and not self.theta_step_deg:
            raise ValueError("'pooling' needs the 'theta_step_deg' of the directions to pool")
        return self

    def names(self) -> list[str]:
        shape = (f"{self.sigma_mm:g}mm", f"lambda{self.lambda_mm:g}mm", self.gamma != 1 and f"gamma{self.gamma:g}")
        pooled = self.theta_step_deg and f"rot{self.pooling}{self.theta_step_deg:g}"
        planes = self.dimensions == 3 and "3D"
        return [self._name(*shape, f"{theta % 360:g}deg", pooled, planes) for theta in self.theta_deg]


class Simoncelli(_Filter):
    """The isotropic Simoncelli wavelet. Level 1 peaks at a wavelength of four voxels; each level doubles that."""

    type: Literal["simoncelli"] = "simoncelli"
    level: Levels = (1,)

    def names(self) -> list[str]:
        return [self._name(f"level{level}") for level in self.level]


class Riesz(_Filter):
    """Riesz transforms of the LoG at `sigma_mm`, or of the Simoncelli wavelet at `level`."""

    type: Literal["riesz"] = "riesz"
    order: int | tuple[int, ...] = 2
    """The order along each axis, or a total order, which stands for all its components."""
    sigma_mm: Lengths | None = None
    level: Levels | None = None
    pooling: Pooling | None = None
    """How to join the responses to all right-angle rotations of a component."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.sigma_mm is None) == (self.level is None):
            raise ValueError("give the Riesz filter either 'sigma_mm' (of a LoG) or 'level' (of a Simoncelli wavelet)")
        parts = (self.order,) if isinstance(self.order, int) else self.order
        if not isinstance(self.order, int) and len(parts) != self.dimensions:
            raise ValueError(f"with dimensions = {self.dimensions}, 'order' is one number or {self.dimensions}")
        if min(parts) < 0 or not 1 <= sum(parts) <= _HIGHEST_RIESZ_ORDER:
            raise ValueError(f"'order' must add up to between 1 and {_HIGHEST_RIESZ_ORDER}, with no negative part")
        if self.pooling == "mean" and any(part % 2 for order in self.orders() for part in order):
            raise ValueError("the mean over the rotations of an odd order is zero everywhere, so pool by 'max'")
        return self

    def orders(self) -> list[tuple[int, ...]]:
        if not isinstance(self.order, int):
            return [self.order]
        every = [parts for parts in product(range(self.order + 1), repeat=self.dimensions) if sum(parts) == self.order]
        return [parts for parts in every if not self.pooling or list(parts) == sorted(parts)]

    def names(self) -> list[str]:
        bases = [f"log_{sigma:g}mm" for sigma in self.sigma_mm or ()]
        bases += [f"simoncelli_level{level}" for level in self.level or ()]
        return [
            self._name("".join(map(str, order)), base, self.pooling and f"rot{self.pooling}")
            for base, order in product(bases, self.orders())
        ]


Filter = Annotated[Mean | LoG | Laws | Wavelet | Gabor | Simoncelli | Riesz, Field(discriminator="type")]
