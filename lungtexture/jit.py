"""How every numba kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and release the GIL.

    numba keeps the machine code beside the source, or in the user's cache folder where that is read-only.
    """
    return _compiled(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """A `kernel` that may add its numbers in any order, without which loops of sums are not vectorised."""
    return _compiled(function, fastmath={"reassoc"})


def _compiled(function: Function, fastmath: bool | set[str]) -> Function:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    dispatcher._cache = _QuickCache(function)
    return cast(Function, dispatcher)


class _QuickCache(FunctionCache):
    """numba's disk cache, except that loading machine code does not first import the rest of the compiler.

    That import, which brings in scipy.linalg, would be a third of the time from a new process to its first result.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
