"""Checks of single values that the objects and the experiment file share."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from numbers import Real

from wgf.errors import InputError


def canonical(name: str) -> str:
    """`Reverse KL` and `reverse_kl` are both `reverse-kl`."""
    return re.sub(r"[\s_-]+", "-", name.strip().lower())


def guess(name: str, known: Collection[str]) -> str:
    """A question that offers the known name nearest to `name`, if any is near."""
    spellings = {canonical(other): other for other in known}
    nearest = get_close_matches(canonical(name), spellings, n=1)
    return f"Did you mean '{spellings[nearest[0]]}'? " if nearest else ""


def suggestion(name: str, known: Collection[str]) -> str:
    """The remedy for an unknown name: the nearest known one, and the whole list."""
    return f"{guess(name, known)}The choices are {', '.join(known)}"


def choice(value: object, known: Collection[str], *key: str | int) -> str:
    """The member of `known` that `value` names."""
    if isinstance(value, str) and canonical(value) in known:
        return canonical(value)
    raise InputError(f"{value!r} is not known. {suggestion(str(value), known)}", *key)


def finite(value: object, *key: str | int) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):  # a whole number may be too large for a float
            if math.isfinite(value):
                return float(value)
    raise InputError(f"expected a finite number, got {value!r:.60}", *key)


def positive(value: object, *key: str | int) -> float:
    number = finite(value, *key)
    if number <= 0:
        raise InputError(f"expected a number above 0, got {number:g}", *key)
    return number


def between(value: object, low: float, high: float, *key: str | int) -> float:
    number = finite(value, *key)
    if not low <= number <= high:
        raise InputError(f"expected a number from {low:g} to {high:g}, got {number:g}", *key)
    return number
