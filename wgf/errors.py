"""The two ways in which wgf stops: bad input, and a run that cannot go on."""

from collections.abc import Iterator
from contextlib import contextmanager

Key = tuple[str | int, ...]


class WgfError(Exception):
    """A failure with a message that is fit to show to the user as it is."""


class InputError(WgfError, ValueError):
    """The request is wrong. The message gives the value, what was expected and the remedy.

    `key` is the path to the fault in the experiment's own terms, such as `("energy", "target")`.
    `place` is the file and line, which only the reader of an experiment file knows.
    """

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.message = message
        self.key: Key = key
        self.place = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, ".".join(map(str, self.key)), self.message) if part)


class SolverError(WgfError, RuntimeError):
    """The request was sound, but the run could not be finished."""


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Put `key` in front of the key of any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        error.key = key + error.key
        raise
