"""How every numba kernel is compiled."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call and release the GIL.

    numba keeps the machine code beside the source, or in the user's cache folder where that is read-only.
    """
    return cast(Function, LazyKernel(function, fastmath=False))


def summing_kernel(function: Function) -> Function:
    """A `kernel` that may add its numbers in any order, without which loops of sums are not vectorised."""
    return cast(Function, LazyKernel(function, fastmath={"reassoc"}))


class LazyKernel:
    """Imports numba on first use, so that a process that only reads settings or hands out work never does."""

    def __init__(self, function: Callable[..., Any], fastmath: bool | set[str]) -> None:
        update_wrapper(self, function)
        self._function, self._fastmath = function, fastmath

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.dispatcher(*arguments, **named)

    @property
    def _numba_type_(self) -> Any:
        """What numba asks for when one kernel calls another."""
        return self.dispatcher._numba_type_

    @cached_property
    def dispatcher(self) -> Any:
        import numba
        from numba.core.caching import FunctionCache
        from numba.core.runtime import rtsys

        class QuickCache(FunctionCache):
            """numba's disk cache, except that loading machine code does not first import the rest of the compiler.

            That import, which brings in scipy.linalg, would be a third of the time to a new process's first result.
            """

            def load_overload(self, sig: Any, target_context: Any) -> Any:
                rtsys.initialize(target_context)
                with self._guard_against_spurious_io_errors():
                    return self._load_overload(sig, target_context)

        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=self._fastmath)(self._function)
        dispatcher._cache = QuickCache(self._function)
        return dispatcher
