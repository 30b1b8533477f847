"""What fitted steps and models are reduced to: arrays of numbers, and the arithmetic that applies them.

Training and a loaded model file score through these same objects, so they can't differ, and a file holds no code.
"""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, model_validator
from scipy.special import expit, logit, ndtri
from scipy.stats import rankdata
from sklearn.metrics.pairwise import rbf_kernel

from lungtexture.options import Options

Z_LIMIT = 5.0


def _array(dimensions: int, kinds: str) -> PlainValidator:
    def validate(values: Any) -> np.ndarray:
        array = np.asarray(values)
        if array.ndim != dimensions or not array.size or array.dtype.kind not in kinds or not np.isfinite(array).all():
            raise ValueError(f"expected finite numbers in {dimensions} dimensions")
        return np.ascontiguousarray(array, dtype=float if "f" in kinds else int)

    return PlainValidator(validate)


_AS_LIST = PlainSerializer(lambda array: array.tolist())
Indices = Annotated[np.ndarray, _array(1, "i"), _AS_LIST]
Vector = Annotated[np.ndarray, _array(1, "if"), _AS_LIST]
Matrix = Annotated[np.ndarray, _array(2, "if"), _AS_LIST]


class Stage(Options):
    """Maps `[row, column]` values to new ones. The last stage of a model gives one column, the score.

    Values of a width that its arrays do not fit raise an error, and are never broadcast.
    """

    @abstractmethod
    def apply(self, values: np.ndarray) -> np.ndarray: ...

    def sources(self, wanted: np.ndarray, width: int) -> np.ndarray:
        """Which of its `width` input columns bear on the `wanted` output columns."""
        return wanted


class Fill(Stage):
    type: Literal["fill"] = "fill"
    medians: Vector

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), values, self.medians.reshape(values.shape[1]))


class Harmonise(Stage):
    """A gain and a shift for each `[site, feature]`. It consumes the last column, the site; other sites pass as is."""

    type: Literal["harmonise"] = "harmonise"
    gain: Matrix
    shift: Matrix

    def apply(self, values: np.ndarray) -> np.ndarray:
        result = values[:, :-1].copy()
        for site, (gain, shift) in enumerate(zip(self.gain, self.shift, strict=True)):
            rows = values[:, -1] == site
            result[rows] = result[rows] * gain.reshape(result.shape[1]) + shift.reshape(result.shape[1])
        return result


class Keep(Stage):
    type: Literal["keep"] = "keep"
    columns: Indices

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values.take(np.ravel_multi_index([self.columns], values.shape[1:]), axis=1)

    def sources(self, wanted: np.ndarray, width: int) -> np.ndarray:
        return self.columns[wanted]


class Standardise(Stage):
    """To z-scores, limited to `Z_LIMIT` so that one wild value can't outvote all other features."""

    type: Literal["standardise"] = "standardise"
    mean: Vector
    sd: Vector

    def apply(self, values: np.ndarray) -> np.ndarray:
        mean, sd = np.reshape([self.mean, self.sd], (2, values.shape[1]))
        return np.clip((values - mean) / sd, -Z_LIMIT, Z_LIMIT)


class FeatureQuantiles(Stage):
    """Each feature to a normal score, through evenly spaced `knots[feature, quantile]` of its training values."""

    type: Literal["feature_quantiles"] = "feature_quantiles"
    knots: Matrix

    def apply(self, values: np.ndarray) -> np.ndarray:
        levels = (np.arange(self.knots.shape[1]) + 0.5) / self.knots.shape[1]
        # Interpolating from both ends puts a value that ties with several knots at their middle.
        shares = [
            np.interp(column, knots, levels) + np.interp(-column, -knots[::-1], levels[::-1])
            for column, knots in zip(values.T, self.knots, strict=True)
        ]
        return ndtri(np.stack(shares, axis=1) / 2)


class CaseQuantiles(Stage):
    """Each row's smallest value becomes the first of `reference`, and so on. Ties share the value at their mid-rank."""

    type: Literal["case_quantiles"] = "case_quantiles"
    reference: Vector

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.interp(rankdata(values, axis=1) - 1, np.arange(values.shape[1]), self.reference)

    def sources(self, wanted: np.ndarray, width: int) -> np.ndarray:
        return np.arange(width)


class Linear(Stage):
    type: Literal["linear"] = "linear"
    weights: Vector
    offset: float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values @ self.weights + self.offset)[:, np.newaxis]

    def sources(self, wanted: np.ndarray, width: int) -> np.ndarray:
        return np.flatnonzero(self.weights)


class Gaussians(Stage):
    """A weighted sum of Gaussians, exp(-gamma |x - vector|²), about the support vectors."""

    type: Literal["kernel"] = "kernel"
    vectors: Matrix
    weights: Vector
    gamma: Annotated[float, Field(gt=0)]
    offset: float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (rbf_kernel(values, self.vectors, gamma=self.gamma) @ self.weights + self.offset)[:, np.newaxis]

    def sources(self, wanted: np.ndarray, width: int) -> np.ndarray:
        return np.arange(width)


AnyStage = Annotated[
    Fill | Harmonise | Keep | Standardise | FeatureQuantiles | CaseQuantiles | Linear | Gaussians,
    Field(discriminator="type"),
]


def apply_all(stages: tuple[Stage, ...], values: np.ndarray) -> np.ndarray:
    for stage in stages:
        values = stage.apply(values)
    return values


class Calibration(Options):
    """The log likelihood ratio of a score is `slope * score + offset`. It holds at any prevalence."""

    slope: Annotated[float, Field(ge=0)]
    offset: float

    def probability(self, scores: np.ndarray, prevalence: float) -> np.ndarray:
        return expit(self.slope * scores + self.offset + logit(prevalence))


class Scorer(Options):
    """A whole fitted learner. Scores count standard deviations from the mean score of its training rows."""

    inputs: Annotated[int, Field(ge=1, le=10_000_000)]
    stages: Annotated[tuple[AnyStage, ...], Field(min_length=1, max_length=32)]
    threshold: float
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _stages_fit_together(self) -> Self:
        if self._widths[-1] != 1 or not isinstance(self.stages[-1], Linear | Gaussians):
            raise ValueError("its stages do not end in one score")
        return self

    def score(self, values: np.ndarray) -> np.ndarray:
        return apply_all(self.stages, values)[:, 0]

    def used_columns(self) -> np.ndarray:
        """The input columns that bear on the score, a site's aside."""
        wanted = np.zeros(1, dtype=int)
        for stage, width in zip(self.stages[::-1], self._widths[-2::-1], strict=True):
            wanted = stage.sources(wanted, width)
        return np.sort(wanted)

    @cached_property
    def _widths(self) -> list[int]:
        """The columns before each stage and after the last, from a trial on one row."""
        rows = [np.ones((1, self.inputs))]
        for stage in self.stages:
            try:
                with np.errstate(divide="raise", invalid="raise"):
                    rows.append(stage.apply(rows[-1]))
            except (ValueError, FloatingPointError):
                raise ValueError(
                    f"its stage '{stage.type}' does not fit the {rows[-1].size} columns before it"
                ) from None
        return [row.size for row in rows]
