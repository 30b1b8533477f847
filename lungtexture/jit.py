"""How every numba kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and release the GIL.

    numba keeps the machine code beside the source, or in the user's cache folder where that is read-only.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def summing_kernel(function: Function) -> Function:
    """A `kernel` that may add its numbers in any order, without which loops of sums are not vectorised."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})(function))
