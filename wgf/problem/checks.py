"""Checks of single values that the objects and the experiment file share."""

import math
import re
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Real

from wgf.errors import InputError


def canonical(name: str) -> str:
    """`Reverse KL` and `reverse_kl` are both `reverse-kl`."""
    return re.sub(r"[\s_-]+", "-", name.strip().lower())


def suggestion(name: str, known: Collection[str]) -> str:
    """The remedy for an unknown name: the nearest known one, and the whole list."""
    nearest = get_close_matches(canonical(name), known, n=1)
    return (f"Did you mean '{nearest[0]}'? " if nearest else "") + f"The choices are {', '.join(known)}"


def choice(value: object, known: Collection[str], *key: str | int) -> str:
    """The member of `known` that `value` names."""
    if isinstance(value, str) and canonical(value) in known:
        return canonical(value)
    raise InputError(f"{value!r} is not known. {suggestion(str(value), known)}", *key)


def finite(value: object, *key: str | int) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"expected a finite number, got {value!r}", *key)
    return float(value)


def positive(value: object, *key: str | int) -> float:
    number = finite(value, *key)
    if number <= 0:
        raise InputError(f"expected a number above 0, got {number:g}", *key)
    return number
