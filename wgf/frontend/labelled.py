"""A result as xarray's labelled arrays."""

from typing import TYPE_CHECKING

import numpy as np

from wgf.results.result import Result
from wgf.results.storage import HEADER_ATTRIBUTES, as_yaml, dimensions

if TYPE_CHECKING:
    from xarray import Dataset


def dataset(result: Result) -> "Dataset":
    try:
        import xarray
    except ImportError as error:
        raise ImportError("to_xarray() needs xarray; install it with `pip install xarray`") from error

    variables = {name: (dimensions(name, result.grid, values.ndim), values) for name, values in result.series.items()}
    variables |= {axis.name: ((axis.name,), axis.centres) for axis in result.grid.axes}
    if hasattr(result, "target"):
        variables["target"] = variables["density"][0][1:], result.target
    attributes = {
        "config": as_yaml(result.config),
        **{name: getattr(result, name) for name in HEADER_ATTRIBUTES},
        "remarks": "\n".join(result.remarks),
        "status": result.status,
    }
    data = xarray.Dataset(variables, attrs=attributes)
    return data.assign_coords({name: np.arange(size) for name, size in data.sizes.items() if name not in data.coords})
