"""One fixed kernel that runs any program of arithmetic, so that a new formula costs no compilation.

Each instruction is a vector loop over a few hundred points, which stay in the first cache. The C library's exp, log
and sin take one number at a time, so they are written here as polynomials, good to a few units in the last place.
"""

import math

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, reduction

LANES = 256
CODES = (
    *("ka+m", "ka+mb", "kab+m", "kab+mc", "/", "min", "max", "<", "<=", "==", "where", "abs", "sqrt", "floor"),
    *("exp", "log", "sin", "cos", "^", "atan2", "erf", "tanh", "sinh", "asinh", "atanh"),
)
AFFINE, SUM, PRODUCT, FUSED, DIVIDE, MIN, MAX, LESS, AT_MOST, EQUAL, WHERE, ABS, SQRT, FLOOR = range(14)
EXP, LOG, SIN, COS, POWER, ATAN2, ERF, TANH, SINH, ASINH, ATANH = range(14, len(CODES))

_LN2 = math.log(2)
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(2 / k for k in range(19, 0, -2))
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(19, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Highest power first, and an even number of them. Two at a time halves the chain of dependent operations."""
    total, square = coefficients[0] * x + coefficients[1], x * x
    for k in range(2, len(coefficients), 2):
        total = total * square + (coefficients[k] * x + coefficients[k + 1])
    return total


@inline
def _exp(x: float) -> float:
    """2^k exp(x - k log 2), and 0 where that would be subnormal."""
    k = np.rint(x * (1 / _LN2))
    power = np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52  # the sum holds the exponent in its last bits
    value = _polynomial(_EXP, x - k * _LN2) * np.int64(power).view(np.float64)
    return 0.0 if x < -708 else value if x <= 709 else x * np.inf


@inline
def _log(x: float) -> float:
    """k log 2 + 2 atanh((m - 1)/(m + 1)), where x = 2^k m and m is within a factor √2 of 1."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s = (m - 1) / (m + 1)
    value = np.int32(k) * _LN2 + s * _polynomial(_ATANH, s * s)
    return -np.inf if x == 0 else np.nan if x < 0 else value if x < np.inf else x


@inline
def _sine(x: float, phase: float) -> float:
    """sin(x + π phase)."""
    k = np.floor(x * (1 / math.pi) + phase + 0.5)
    rest = x - (k - phase) * math.pi
    return (1 - 2 * (k - 2 * np.floor(k / 2))) * rest * _polynomial(_SINE, rest * rest)


@inline
def _execute(code: int, out: Array, a: Array, b: Array, c: Array, k: float, m: float) -> None:
    if code == AFFINE:
        for i in range(LANES):
            out[i] = k * a[i] + m
    elif code == SUM:
        for i in range(LANES):
            out[i] = k * a[i] + m * b[i]
    elif code == PRODUCT:
        for i in range(LANES):
            out[i] = k * a[i] * b[i] + m
    elif code == FUSED:
        for i in range(LANES):
            out[i] = k * a[i] * b[i] + m * c[i]
    elif code == DIVIDE:
        for i in range(LANES):
            out[i] = a[i] / b[i]
    elif code == MIN:
        for i in range(LANES):
            out[i] = min(a[i], b[i])
    elif code == MAX:
        for i in range(LANES):
            out[i] = max(a[i], b[i])
    elif code == LESS:
        for i in range(LANES):
            out[i] = a[i] < b[i]
    elif code == AT_MOST:
        for i in range(LANES):
            out[i] = a[i] <= b[i]
    elif code == EQUAL:
        for i in range(LANES):
            out[i] = a[i] == b[i]
    elif code == WHERE:
        for i in range(LANES):
            first, second = b[i], c[i]
            out[i] = first if a[i] != 0 else second
    elif code == ABS:
        for i in range(LANES):
            out[i] = abs(a[i])
    elif code == SQRT:
        for i in range(LANES):
            out[i] = np.sqrt(a[i])
    elif code == FLOOR:
        for i in range(LANES):
            out[i] = np.floor(a[i])
    elif code == EXP:
        for i in range(LANES):
            out[i] = _exp(a[i])
    elif code == LOG:
        for i in range(LANES):
            out[i] = _log(a[i])
    elif code <= COS:
        for i in range(LANES):
            out[i] = _sine(a[i], 0.5 * (code - SIN))
    else:
        for i in range(LANES):
            out[i] = _from_library(code, a[i], b[i])


@inline
def _from_library(code: int, a: float, b: float) -> float:
    if code == POWER:
        return a**b
    if code == ATAN2:
        return math.atan2(a, b)
    if code == ERF:
        return math.erf(a)
    if code == TANH:
        return math.tanh(a)
    if code == SINH:
        return math.sinh(a)
    return math.asinh(a) if code == ASINH else math.atanh(a)


@reduction
def interpret(
    instructions: NDArray[np.int64], factors: Array, constants: Array, results: NDArray[np.int64], rows: Array
) -> None:
    """Fill the last of the `rows` from the others, whose length is a multiple of `LANES`.

    An instruction is a code and the registers of its result and arguments a, b and c; `factors` has its numbers k
    and m. Registers start from their `constants`, the first are loaded from the rows, and `results` are written back.
    """
    inputs = len(rows) - len(results)
    space = np.empty(len(constants) * LANES + 8)
    registers = space[(-np.int64(space.ctypes.data) % 64) // 8 :]  # on a cache line
    for k in range(len(constants)):
        for i in range(LANES):
            registers[k * LANES + i] = constants[k]
    for start in range(0, rows.shape[1], LANES):
        for k in range(inputs):
            source, register = rows[k, start:], registers[k * LANES :]
            for i in range(LANES):
                register[i] = source[i]
        for k in range(len(instructions)):
            _execute(
                instructions[k, 0],
                registers[instructions[k, 1] * LANES :],
                registers[instructions[k, 2] * LANES :],
                registers[instructions[k, 3] * LANES :],
                registers[instructions[k, 4] * LANES :],
                factors[k, 0],
                factors[k, 1],
            )
        for k in range(len(results)):
            row, register = rows[inputs + k, start:], registers[results[k] * LANES :]
            for i in range(LANES):
                row[i] = register[i]
