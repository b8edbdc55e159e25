"""The grid's geometry and its messages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wgf.errors import InputError
from wgf.problem.grid import Grid


def test_centres_and_midpoint_rule():
    grid = Grid(x=(0, 1), y=(-3, 4), cells=(4, 7))
    assert_array_equal(grid.x, [0.125, 0.375, 0.625, 0.875])
    assert_allclose(grid.axes[1].in_cells(grid.y), np.arange(7))
    x, y = grid.mesh
    assert (x * y).shape == grid.shape == (4, 7)
    assert grid.integrate(x * y) == pytest.approx(0.5 * 3.5)


def test_boundaries_by_axis_in_any_spelling():
    grid = Grid(x=(0, 1), y=(0, 1), cells=5, boundary={"x": "No Flux", "y": "PERIODIC"})
    assert [axis.periodic for axis in grid.axes] == [False, True]
    assert grid == Grid(x=(0, 1), y=(0, 1), cells=5, boundary={"y": "periodic"}) != Grid((0, 1), (0, 1), cells=5)


def test_description_makes_an_equal_grid():
    grid = Grid(x=np.array([-5e-7, 5e-7]), cells=np.int64(13), boundary="periodic")
    assert {Grid(**grid.describe())} == {grid}
    assert not hasattr(grid, "y")


def test_a_grid_too_large_for_memory_can_be_described():
    assert Grid(x=(0, 1), y=(0, 1), cells=10**9).size == 10**18


@pytest.mark.parametrize(
    ("change", "key", "clue"),
    [
        ({"x": (1, -1)}, ("x",), "below"),
        ({"x": 5}, ("x",), "two ends"),
        ({"x": np.array(5)}, ("x",), "two ends"),
        ({"x": (0, np.inf)}, ("x",), "finite"),
        ({"x": (0, 10**400)}, ("x",), "finite"),
        ({"x": (0, 1e-200)}, ("x",), "units"),
        ({"x": (1e15, 1e15 + 1)}, ("cells",), "double precision"),
        ({"cells": 3}, ("cells",), "from 4 up"),
        ({"cells": 10.5}, ("cells",), "whole"),
        ({"cells": (8, 8)}, ("cells",), "1D"),
        ({"boundary": "periodc"}, ("boundary",), "Did you mean 'periodic'"),
        ({"boundary": {"y": "periodic"}}, ("boundary", "y"), "choices are x"),
    ],
)
def test_message(change, key, clue):
    with pytest.raises(InputError, match=clue) as error:
        Grid(**{"x": (0, 1), "cells": 8} | change)
    assert error.value.key == key
