"""A result as xarray's labelled arrays."""

from typing import TYPE_CHECKING

import numpy as np

from wgf.result import Result
from wgf.storage import HEADER_ATTRIBUTES, ROW_DIMENSIONS, as_yaml

if TYPE_CHECKING:
    from xarray import Dataset


def dataset(result: Result) -> "Dataset":
    try:
        import xarray
    except ImportError as error:
        raise ImportError("to_xarray() needs xarray; install it with `pip install xarray`") from error

    space = tuple(axis.name for axis in result.grid.axes)
    rows = {"density": space, "current": (*space, "axis"), **ROW_DIMENSIONS}
    variables = {name: (("t", *rows.get(name, ())), values) for name, values in result.series.items()}
    variables |= {axis.name: ((axis.name,), axis.centres) for axis in result.grid.axes}
    if hasattr(result, "target"):
        variables["target"] = space, result.target
    attributes = {
        "config": as_yaml(result.config),
        **{name: getattr(result, name) for name in HEADER_ATTRIBUTES},
        "remarks": "\n".join(result.remarks),
        "status": result.status,
    }
    data = xarray.Dataset(variables, attrs=attributes)
    return data.assign_coords({name: np.arange(size) for name, size in data.sizes.items() if name not in data.coords})
