"""Figures hold the numbers of their results."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import wgf

LINE = wgf.Grid(x=(-6, 6), cells=60)
PLANE = wgf.Grid(x=(-6, 6), y=(-5, 5), cells=(40, 30))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def flow(divergence="reverse-kl", grid=LINE, initial=None, times=(0.1, 0.5, 1)):
    energy = wgf.FDivergence(divergence, wgf.Gaussian([0] * grid.ndim, 1))
    return wgf.solve(energy, initial or wgf.Gaussian([1] * grid.ndim, 0.5), grid, times)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_1d_overview_has_snapshots_target_and_energy():
    result = flow()
    left, right = result.plot().axes
    np.testing.assert_array_equal([line.get_ydata() for line in left.lines], [*result.density, result.target])
    assert legend(left) == ["$t = 0$", "$t = 0.1$", "$t = 0.5$", "$t = 1$", "target $p$"]
    assert right.get_yscale() == "log"
    assert np.isin(result.energy, right.lines[0].get_ydata()).all()


def test_a_2d_overview_has_upright_maps():
    result = flow(grid=PLANE, initial=wgf.Gaussian([2, -1], 0.5), times=np.linspace(0, 0.9, 10))
    figure = result.plot()
    figure.canvas.draw()
    maps = [ax for ax in figure.axes if ax.images]
    assert [ax.get_title() for ax in maps] == ["$t = 0$", "$t = 0.1$", "$t = 0.4$", "$t = 0.9$"]
    image = maps[0].images[0]
    assert (image.origin, list(image.get_extent())) == ("lower", [-6, 6, -5, 5])
    np.testing.assert_allclose(image.get_array().T * result.density[0].max(), result.density[0])


def test_contours_enclose_their_share_of_the_mass():
    """A standard Gaussian in the plane has the share s of its mass where it exceeds 1 - s of its peak."""
    ax = flow(grid=wgf.Grid(x=(-6, 6), y=(-6, 6), cells=100), times=[0.01]).plot(ax=plt.gca()).axes[0]
    np.testing.assert_allclose(ax.collections[0].levels * 2 * np.pi, [0.1, 0.5], rtol=0.03)


@pytest.mark.parametrize("grid", [LINE, PLANE])
def test_several_results_are_overlaid(grid):
    left, right = wgf.plot(flow(grid=grid), flow("hellinger", grid)).axes
    assert legend(left) == ["reverse-kl", "hellinger", "target $p$"]
    assert (len(left.lines), len(right.lines)) == (3, 2)


def test_results_of_one_divergence_get_other_names():
    figure = wgf.plot(flow(), flow(grid=wgf.Grid(x=(-6, 6), cells=30)), what="L1 to target")
    assert legend(figure.axes[0]) == ["60 cells", "30 cells"]


def test_a_given_ax_is_the_only_one_drawn_on():
    figure, (left, right) = plt.subplots(1, 2)
    settings = dict(plt.rcParams)
    assert flow().plot(ax=left, snapshots=[0, -1]) is figure
    assert (len(left.lines), len(right.lines), len(plt.get_fignums())) == (3, 0, 1)
    assert dict(plt.rcParams) == settings


def test_the_energy_is_drawn_above_its_least_value():
    shifted, plain = (flow({"f": f}).plot("energy").axes[0].lines[0] for f in ("r*log(r) - 3", "r*log(r)"))
    assert shifted.get_ydata()[-1] == pytest.approx(plain.get_ydata()[-1], rel=1e-3)


@pytest.mark.parametrize("divergence", ["forward-kl", "neyman"])
def test_a_singular_start_does_not_flatten_the_rest(divergence):
    result = flow(divergence, initial=wgf.Point(1), times=[1, 2])
    left, right = result.plot().axes
    assert result.density[-1].max() < left.get_ylim()[1]
    assert right.get_ylim()[0] < result.energy[-1] < result.energy[1] < right.get_ylim()[1] < 1e3


def test_si_units_and_a_flow_at_rest():
    grid = wgf.Grid(x=(0, 3e-7), y=(0, 1e-7), cells=8)
    figure = wgf.solve(wgf.FDivergence(target="uniform", weight=1e-13), "uniform", grid, [1e-3]).plot()
    figure.canvas.draw()
    assert figure.axes[0].get_xlim() == (0, 3e-7)
    assert figure.axes[0].get_box_aspect() == pytest.approx(1 / 3)


def test_bad_requests_are_refused():
    line, plane = flow(), flow(grid=PLANE)
    for results, options, clue in (
        ([line], {"what": "enrgy"}, "Did you mean 'energy'"),
        ([line], {"snapshots": 4}, "from 0 to 3"),
        ([line], {"snapshots": 0.5}, "indices"),
        ([line, line], {"snapshots": [0, 1]}, "choose one"),
        ([line, line], {"labels": ["one"]}, "one for each"),
        ([line, plane], {}, "1D and 2D"),
        (["out.h5"], {}, "wgf.load"),
    ):
        with pytest.raises(wgf.InputError, match=clue):
            wgf.plot(*results, **options)
