"""Arrays of real numbers, which all of wgf computes with."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wgf.errors import InputError

Array = NDArray[np.float64]
Singles = NDArray[np.float32]
Mask = NDArray[np.bool_]

# Once glibc has seen a block of 32 MB freed, it reuses the memory of temporaries and does not page it in each time.
np.empty(2**22 - 2**10)


def real_array(values: ArrayLike, *key: str) -> Array:
    """A copy of `values` in double precision."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("expected an array of numbers, but its rows differ in length", *key) from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"expected real numbers, got {values!r:.60}", *key)
    return array.astype(float)
