"""How kernels are compiled that only add or compare finite numbers."""

from __future__ import annotations

from typing import cast

import numba

from lungtexture.jit import Function


def summing_kernel(function: Function) -> Function:
    """As `jit.kernel`, but sums and extremes may be taken in any order, which lets their loops be vectorised."""
    compile_it = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "nsz", "nnan"})
    return cast(Function, compile_it(function))
