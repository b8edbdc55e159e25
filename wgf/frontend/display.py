"""A result as a notebook shows it."""

from collections.abc import Iterable
from html import escape

import numpy as np

from wgf.frontend import reports
from wgf.results.result import Result
from wgf.results.storage import as_yaml

MOST_ROWS = 21
LEFT = ' style="text-align: left; vertical-align: top"'


def as_html(result: Result) -> str:
    """The summary, and folded away beneath it the datasets, the diagnostics and the experiment."""
    where = _text(result.path or "in memory")
    shapes = {name: values.shape for name, values in vars(result).items() if isinstance(values, np.ndarray)}
    folds = {
        "datasets": _pairs((name, " × ".join(map(str, shape))) for name, shape in shapes.items()),
        "diagnostics": _diagnostics(result),
        "experiment": f"<pre>{_text(as_yaml(result.config))}</pre>",
    }
    folded = "".join(f"<details><summary>{name}</summary>{content}</details>" for name, content in folds.items())
    # The classes keep MathJax from setting what lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>wgf result: {_text(result.label)}</b> ({where})'
        f"{_pairs(reports.facts(result))}{folded}</div>"
    )


def _text(value: object) -> str:
    return escape(str(value))


def _pairs(pairs: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f"<tr><th{LEFT}>{_text(label)}</th><td{LEFT}>{_text(text)}</td></tr>" for label, text in pairs)
    return f"<table>{rows}</table>"


def _diagnostics(result: Result) -> str:
    count = len(result.t)
    rows = np.linspace(0, count - 1, min(count, MOST_ROWS)).round().astype(int)
    table = reports.table({name: values[rows] for name, values in reports.diagnostics(result).items()})
    note = f"\n({MOST_ROWS} of {count} snapshots)" if count > MOST_ROWS else ""
    return f'<pre style="white-space: pre; overflow-x: auto">{_text(table)}{note}</pre>'
