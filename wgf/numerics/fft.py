"""Real transforms along the last axis, by FFTW. This is the only module that knows pyFFTW, which bundles GPL code.

Plans are estimated, not measured, as measuring takes long and makes results differ from run to run.
No transform is normalised: each is FFTW's own sum.
"""

import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel

Spectrum = NDArray[np.complex128]


def fourier(values: Array) -> Spectrum:
    return _run("FFTW_FORWARD", values, values.shape[-1])


def inverse_fourier(spectrum: Spectrum, length: int) -> Array:
    return _run("FFTW_BACKWARD", spectrum, length)


def filtered(values: Array, *multipliers: Array) -> list[Array]:
    """For each multiplier, the values whose spectrum, over all the axes, is that times theirs."""
    layout = values.shape[:-1], values.shape[-1], values.ndim, threading.get_ident()
    forward, backward, results = _plan("FFTW_FORWARD", *layout), _plan("FFTW_BACKWARD", *layout), []
    forward.input_array[...] = values
    forward.execute()
    spectrum, product = (array.reshape(-1).view(float) for array in (forward.output_array, backward.input_array))
    for multiplier in multipliers:
        _multiply(spectrum, multiplier.reshape(-1), 1 / values.size, product)
        backward.execute()
        results.append(backward.output_array.copy())
    return results


@kernel
def _multiply(spectrum: Array, multiplier: Array, scale: float, out: Array) -> None:
    for i in range(len(multiplier)):
        out[2 * i] = scale * multiplier[i] * spectrum[2 * i]
        out[2 * i + 1] = scale * multiplier[i] * spectrum[2 * i + 1]


def cosine(values: Array, kind: int) -> Array:
    """The discrete cosine transform of kind 1, 2 or 3."""
    return _run(f"FFTW_REDFT{_SHIFTS[kind]}", values, values.shape[-1])


def sine(values: Array, kind: int) -> Array:
    """The discrete sine transform of kind 1, 2 or 3."""
    return _run(f"FFTW_RODFT{_SHIFTS[kind]}", values, values.shape[-1])


_SHIFTS = {1: "00", 2: "10", 3: "01"}


def _run(direction: str, values: Any, length: int) -> Any:
    plan = _plan(direction, values.shape[:-1], length, 1, threading.get_ident())
    plan.input_array[...] = values
    plan.execute()
    return plan.output_array.copy()


@lru_cache(24)
def _plan(direction: str, batch: tuple[int, ...], length: int, rank: int, thread: int) -> Any:
    """A plan owns its buffers, so each thread has its own."""
    import pyfftw

    real, spectrum = ((*batch, length), "float64"), ((*batch, length // 2 + 1), "complex128")
    layouts = {"FFTW_FORWARD": (real, spectrum), "FFTW_BACKWARD": (spectrum, real)}.get(direction, (real, real))
    buffers = [pyfftw.empty_aligned(*layout) for layout in layouts]
    directions = [direction] if layouts == (real, real) else direction
    return pyfftw.FFTW(*buffers, tuple(range(-rank, 0)), directions, flags=("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT"))
