"""Figures hold the numbers of their results."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import wgf
from wgf.frontend import progress, reports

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


def test_any_file_name_gets_into_the_legend(tmp_path):
    results = flow(), flow()
    results[0].path, results[1].path = tmp_path / "_a.h5", tmp_path / "$_$.h5"
    assert legend(wgf.plot(*results, what="mass").axes[0]) == [" _a", r"\$_\$"]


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
        ([line], {"labels": [r"$\nonsense$"]}, "as mathematics"),
        ([line, line], {"labels": "ab"}, "got 1 for 2"),
        ([line], {"ax": plt.subplots(2)[1]}, "one panel"),
        ([line, plane], {}, "1D and 2D"),
        (["out.h5"], {}, "wgf.load"),
    ):
        with pytest.raises(wgf.InputError, match=clue):
            wgf.plot(*results, **options)


def diffusing(grid, times=(0.1, 0.5), drift=None, **options):
    return wgf.solve(wgf.SDE(drift or [1] * grid.ndim, 1), wgf.Gaussian([1] * grid.ndim, 0.5), grid, times, **options)


def test_an_sde_has_its_moments_in_place_of_an_energy():
    result = diffusing(PLANE)
    variance, mean = result.plot().axes[-2:]
    np.testing.assert_array_equal([line.get_ydata() for line in mean.lines], result.mean.T)
    np.testing.assert_array_equal(variance.lines[1].get_ydata(), result.covariance[:, 1, 1])
    assert wgf.plot(result, flow(grid=PLANE)).axes[1].get_ylabel() == "variance"


def test_an_energy_whose_least_is_unknown_is_drawn_as_it_is():
    result = wgf.solve(wgf.Entropy(1) + wgf.Interaction("r^2/2"), wgf.Gaussian(0, 0.3), LINE, [0.5], mass=2)
    left, right = result.plot().axes
    assert legend(left) == ["$t = 0$", "$t = 0.5$"] and right.get_yscale() == "linear"
    assert np.isin(result.energy, right.lines[0].get_ydata()).all()


def test_absorption_is_drawn_and_reported():
    result = diffusing(wgf.Grid(x=(-2, 2), cells=40, boundary={"x": ["no-flux", "absorbing"]}), mass=3)
    ax = result.plot().axes[1]
    assert legend(ax) == ["inside", "out by x-high"]
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx([result.mass[-1] / 3, 1 - result.mass[-1] / 3])
    text = reports.details(result)
    assert "mean exit time" in text and "absorbed x-high" in text and "x-low" not in text and "changed by" not in text


@pytest.mark.parametrize("grid", [LINE, PLANE])
def test_nothing_left_can_be_drawn(grid):
    result = flow(grid=grid)
    result.density[-1] = 0
    result.particles = result.series["particles"] = np.full((4, 5, grid.ndim), np.nan)
    for figure in (result.plot(), wgf.plot(result, result)):
        figure.canvas.draw()


def test_obstacles_are_drawn_where_they_are():
    grid = PLANE.changed(obstacle="x > 3 and y < 0")
    np.testing.assert_array_equal(diffusing(grid).plot().axes[0].images[1].get_array().mask.T, grid.free)
    (span,) = diffusing(LINE.changed(obstacle="3 < x < 4")).plot().axes[0].patches
    assert [span.get_x(), span.get_width()] == pytest.approx([3, 1])


@pytest.mark.parametrize("turning", [0, 2])
def test_a_steady_state_shows_a_current_only_if_it_has_one(turning):
    result = diffusing(PLANE, "steady", [f"-x - {turning}*y", f"-y + {turning}*x"])
    (ax,) = result.plot().axes
    assert ax.get_title() == "steady state" and bool(ax.collections) == bool(turning)


def test_a_steady_state_is_reported_without_times(caplog):
    with caplog.at_level("INFO", "wgf"), progress.shown() as report:
        result = diffusing(wgf.Grid(x=(0, 4), cells=16, boundary="periodic"), "steady", progress=report)
        report(np.inf, np.inf)
    text = reports.summary(result) + caplog.text
    assert "0.25 along x" in text and "steady after" in text and "inf" not in text and "->" not in text


def test_an_unfinished_run_shows_where_it_stopped():
    with pytest.raises(wgf.UnfinishedError, match="blow-up") as error:
        wgf.solve(wgf.Entropy(1) + wgf.Interaction("log(r)"), wgf.Gaussian(0, 1), LINE.changed(cells=200), [5], mass=8)
    assert legend(error.value.result.plot().axes[1])[-1] == "run stopped"
