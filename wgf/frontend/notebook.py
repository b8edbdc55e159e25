"""`solve` and `run` as users call them: in Jupyter they show their progress, unless given a `progress`."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from wgf import driver
from wgf.frontend import experiment
from wgf.frontend.progress import in_notebook
from wgf.results.result import Result

Arguments = ParamSpec("Arguments")


def _watched(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    @wraps(function, assigned=("__name__", "__qualname__", "__doc__"))  # with its own module, so that it pickles
    def watched(*args: Arguments.args, **options: Arguments.kwargs) -> Result:
        with in_notebook() as bar:
            options["progress"] = options.get("progress") or bar
            return function(*args, **options)

    return watched


solve = _watched(driver.solve)
run = _watched(experiment.run)
