"""Loops over arrays, compiled by Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(loop: Function) -> Function:
    """Compiled on first use and kept on disk. It releases the GIL, so batches run side by side.

    It may use arrays and numbers, but no strings, sets or dicts.
    """
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(loop)
    compiled._cache = _KernelCache(loop)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


class _KernelCache(FunctionCache):
    """Numba's own first imports its whole compiler, a fifth of the time of a cold `suggest`."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # its allocator is all that such a loop calls
        try:
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except (AttributeError, ImportError):  # an earlier release's, which names what has gone
            self.flush()  # type: ignore[no-untyped-call]
            return None
