"""Random numbers in vector loops.

The bits are those of SplitMix64 (Steele, Lea and Flood), whose n-th word is a hash of n. Box and Muller's transform
turns a word into two normal numbers, in single precision and out to 6.7 deviations.
"""

import math

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.jit import inline, reduction

Stream = NDArray[np.uint64]  # one counter
Noise = NDArray[np.float32]

_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_ATANH = tuple(np.float32(2 / k) for k in range(9, 0, -2))
_SINE = tuple(np.float32((-1) ** (k // 2) / math.factorial(k)) for k in range(11, 0, -2))
_COSINE = tuple(np.float32((-1) ** (k // 2) / math.factorial(k)) for k in range(12, -1, -2))
_ROOT_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))


def streams(seed: int, count: int) -> NDArray[np.uint64]:
    """One in each row, at random places on the generator's cycle of 2^64 words."""
    return np.random.default_rng([seed, 1]).integers(2**64, size=(count, 1), dtype=np.uint64)


@inline
def _hash(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def _polynomial(coefficients: tuple[np.float32, ...], x: np.float32) -> np.float32:
    total = np.float32(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@inline
def _exponential(word: np.uint64) -> np.float32:
    """-log u for a uniform u in (0, 1], from the upper half of a word."""
    u = (np.float32(np.uint32(word >> np.uint64(32))) + np.float32(0.5)) * np.float32(2.0**-32)
    bits = np.float32(u).view(np.int32)
    k = np.int32(bits - _ROOT_HALF) >> 23
    m = np.int32(bits - (k << 23)).view(np.float32)
    s = (m - np.float32(1)) / (m + np.float32(1))
    return abs(np.float32(np.int32(k)) * np.float32(math.log(2)) + s * _polynomial(_ATANH, s * s))


@reduction
def fill_normal(stream: Stream, out: Noise) -> None:
    """`out` is flat, and of even length."""
    half, counter = len(out) // 2, stream[0]
    first, second = out[:half], out[half:]
    for i in range(half):
        counter += _STRIDE
        word = _hash(counter)
        radius = np.sqrt(np.float32(2) * _exponential(word))
        radius = radius if word & np.uint64(1) else -radius
        angle = np.float32(np.int32(word)) * np.float32(math.pi / 2**32)
        first[i] = radius * angle * _polynomial(_SINE, angle * angle)
        second[i] = radius * _polynomial(_COSINE, angle * angle)
    stream[0] = counter


@reduction
def fill_exponential(stream: Stream, out: Noise) -> None:
    counter = stream[0]
    for i in range(len(out)):
        counter += _STRIDE
        out[i] = _exponential(_hash(counter))
    stream[0] = counter
