"""From YAML text to plain data and the place of each key, with limits on size and plain words for the usual slips."""

import re
import warnings
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from wgf.errors import InputError, Key

MOST_BYTES = 250_000
MOST_VALUES = 50_000
DEEPEST = 30

_STANDARD = "tag:yaml.org,2002:"
_TEXT = ("str", "timestamp")
_VALUES = ("int", "float", "bool", "null")
_REMEDIES = {
    "'\\t'": "indent with spaces, as YAML allows no tabs",
    "single document": "keep one experiment in a file, with no second ---",
    "escape": "write a path with / or in single quotes",
    "alias": "a value that starts with * needs quotes",
    "'`'": "remove the ``` lines that came with a pasted example",
}
# Text that is pasted from a page may have these in its indentation or after a colon.
_HARD_SPACE = re.compile(rb"^(?: *|[^#\n]*:)\xc2\xa0", re.MULTILINE)


def load(text: str | bytes, place: Callable[[int], str]) -> tuple[Any, dict[Key, str]]:
    """The data in `text`, and where each of its keys is. `place` puts a line number into words."""
    reader = _Reader(place)
    root = reader.compose(text)
    return None if root is None else reader.value(root, ()), reader.places


class _Reader:
    def __init__(self, place: Callable[[int], str]) -> None:
        self.yaml = YAML(typ="safe", pure=True)
        self.place = place
        self.places: dict[Key, str] = {}
        self.count = self.characters = 0

    def fault(self, message: str, line: int, key: Key = ()) -> InputError:
        error = InputError(message, *key)
        error.place = self.place(line + 1)
        return error

    def compose(self, text: str | bytes) -> Node | None:
        if len(text) > MOST_BYTES:
            raise self.fault(f"an experiment may have {MOST_BYTES:,} bytes; put data in a file of its own", 0)
        if isinstance(text, bytes) and (hard := _HARD_SPACE.search(text)):
            message = "this line has a no-break space, which YAML takes for a letter; type a plain space"
            raise self.fault(message, text.count(b"\n", 0, hard.start()))
        try:
            with warnings.catch_warnings(action="ignore", category=YAMLWarning):
                return self.yaml.compose(text)
        except MarkedYAMLError as error:
            problem = ", ".join(filter(None, [error.context, error.problem]))
            remedy = next(
                (remedy for sign, remedy in _REMEDIES.items() if sign in problem),
                "check the indentation and the brackets, and put formulas in quotes",
            )
            line = error.problem_mark.line
            if error.context_mark and error.context_mark.line != line:
                problem = problem.replace(error.context, f"{error.context} from line {error.context_mark.line + 1}")
            raise self.fault(f"this is not valid YAML ({problem}); {remedy}", line) from None
        except ReaderError as error:
            line = len(text[: error.position + 1].splitlines()) - 1
            raise self.fault("this is not UTF-8 text; give an experiment file, saved as UTF-8", line) from None
        except RecursionError:
            raise self.fault(f"keys and lists are nested more than {DEEPEST} deep; write it more simply", 0) from None
        except (AssertionError, ValueError, OverflowError) as error:  # an unknown %YAML version, or a bad escape
            raise self.fault(f"this is not valid YAML ({error})", 0) from None

    def value(self, node: Node, key: Key, depth: int = 0) -> Any:
        """Aliases are written out here, so the limits hold for what they expand to."""
        self.count += 1
        self.characters += len(node.value) if isinstance(node, ScalarNode) else 0
        for used, most, what in (
            (depth, DEEPEST, "levels of nesting"),
            (self.count, MOST_VALUES, "values"),
            (self.characters, MOST_BYTES, "characters"),
        ):
            if used > most:
                message = f"an experiment may have {most:,} {what}, with its aliases written out; write it more simply"
                raise self.fault(message, node.start_mark.line, key[:2])
        kind = str(node.tag).removeprefix(_STANDARD)
        if kind not in (*_TEXT, *_VALUES, "map", "seq"):
            raise self.fault(f"YAML takes this for the tag {kind!r}; put it in quotes", node.start_mark.line, key)
        if isinstance(node, MappingNode):
            self.check_commas(node, [value for _, value in node.value], key)
            return self.mapping(node, key, depth + 1)
        if isinstance(node, SequenceNode):
            self.check_commas(node, node.value, key)
            for i, item in enumerate(node.value):
                self.places[(*key, i)] = self.place(item.start_mark.line + 1)
            return [self.value(item, (*key, i), depth + 1) for i, item in enumerate(node.value)]
        try:
            return self.yaml.constructor.construct_object(node) if kind in _VALUES else node.value
        except (ValueError, LookupError):
            raise self.fault(f"cannot read {node.value!r:.40} as {kind}", node.start_mark.line, key) from None

    def mapping(self, node: MappingNode, key: Key, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for name_node, value_node in node.value:
            name, line = name_node.value, name_node.start_mark.line
            if not isinstance(name_node, ScalarNode):
                raise self.fault("a key must be a word; check for doubled braces", line, key)
            if name in own:
                raise self.fault(f"this key is already at {self.places[(*key, name)]}; keep one", line, (*key, name))
            if name == "<<" and isinstance(value_node, MappingNode):
                merged |= self.value(value_node, key, depth)
            else:
                self.places[(*key, name)] = self.place(line + 1)
                own[name] = self.value(value_node, (*key, name), depth)
        return merged | own

    def check_commas(self, node: MappingNode | SequenceNode, items: list[Node], key: Key) -> None:
        """Inside braces or square brackets, YAML cuts max(x, 0) in two."""
        for item in items:
            bare = node.flow_style and isinstance(item, ScalarNode) and not item.style
            if bare and item.value.count("(") > item.value.count(")"):
                message = f"{item.value!r:.60} lacks a closing bracket; if a comma follows, put the formula in quotes"
                raise self.fault(message, item.start_mark.line, key)
