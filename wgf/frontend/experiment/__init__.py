"""The experiment file: a flow described in YAML, or in a dict with the same keys."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wgf.driver import drive
from wgf.driver.journal import Progress
from wgf.driver.sameness import symbols
from wgf.errors import InputError, under
from wgf.frontend.experiment import building, schema
from wgf.frontend.experiment.document import Document
from wgf.frontend.experiment.values import Context
from wgf.methods.base import Method
from wgf.numerics.arrays import Array
from wgf.problem.checks import canonical, suggestion
from wgf.problem.formula.syntax import identifier
from wgf.problem.problem import Problem
from wgf.results.result import Result

Source = str | os.PathLike[str] | Mapping[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Experiment:
    """What `solve` is asked. `config` has the defaults filled in and the paths absolute, and runs again as it is."""

    problem: Problem
    times: Array
    method: Method
    config: dict[str, Any]
    document: Document


def run(
    source: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    force: bool = False,
    resume: bool = False,
    overrides: Overrides = (),
    progress: Progress | None = None,
) -> Result:
    """Run an experiment, given as the path of a YAML file or as a dict.

    `overrides` change it first: `["domain.cells=512"]` or `{"domain.cells": 512}`. The rest is as for `solve`.
    """
    experiment = read(source, overrides)
    flow = experiment.problem, experiment.times, experiment.method
    try:
        return drive(*flow, output=output, force=force, resume=resume, progress=progress, config=experiment.config)
    except InputError as error:
        if error.key and error.key[0] in experiment.config:
            error.place = experiment.document.place(error.key)
        raise


def read(source: Source, overrides: Overrides = ()) -> Experiment:
    """Check an experiment and build its objects. Nothing is yet evaluated on the grid."""
    if not isinstance(source, Mapping | str | os.PathLike):
        raise InputError(f"expected the path of an experiment file or a dict, got {source!r:.60}")
    document = Document(source, Path()) if isinstance(source, Mapping) else Document.from_file(Path(source))
    try:
        if not isinstance(document.data, Mapping):
            found = "is empty" if document.data is None else "has no keys such as `domain:`"
            raise InputError(f"the file {found}; `wgf examples` prints experiments to start from")
        _override(document, overrides)
        return _build(document)
    except InputError as error:
        error.place = error.place or document.place(error.key)
        raise


def _override(document: Document, overrides: Overrides) -> None:
    known = document.data.get("parameters") or {}
    if isinstance(overrides, Mapping):
        keys = [document.set(path, value, f"the override of {path}") for path, value in overrides.items()]
    else:
        keys = [document.assign(setting) for setting in ([overrides] if isinstance(overrides, str) else overrides)]
    # To set a misspelt parameter would change nothing, unseen.
    for section, *names in keys:
        if section == "parameters" and names and isinstance(known, Mapping) and names[0] not in known:
            name = str(names[0])
            if identifier(name) not in symbols(document.data):
                remedy = suggestion(name, list(map(str, known))) if known else "The experiment has no parameters"
                raise InputError(f"no formula uses this parameter. {remedy}", section, name)
    # The options that were written for one method must not stand in the way of another.
    if ("solver", "method") in keys and isinstance(solver := document.data["solver"], Mapping):
        method = canonical(str(solver.get("method")))
        unfit = [key for key in solver if (owners := building.methods_with(key)) and method not in owners]
        kept = {key: value for key, value in solver.items() if key not in unfit or ("solver", key) in keys}
        document.data = {**document.data, "solver": kept}


def _build(document: Document) -> Experiment:
    context = Context.of(document.data, document.folder)
    sections = schema.validate(schema.ExperimentSection, document.data, context)
    with under("domain"):
        grid = building.grid(sections.domain)
    law = building.law(sections)
    with under("initial"):
        initial = building.density(sections.initial)
    with under("solver"):
        method = building.method(sections.solver, context)
    with under("time"):
        times, time = building.times(sections.time, method.stride)
    problem = Problem(law, initial, grid, sections.mass, sections.mobility, sections.geometry, time == "steady")
    config = {
        **context.describe(),
        **problem.describe(),
        "time": time,
        "solver": method.describe(),
    }
    return Experiment(problem, times, method, config, document)
