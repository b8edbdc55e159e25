"""Free energies and SDEs by finite volumes, against exact solutions."""

import numpy as np
import pytest
from exact import barenblatt, gaussian, l1
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from random_equations import random_equation
from scipy import integrate, linalg, optimize, special

import wgf
from wgf import SDE, Entropy, FDivergence, FiniteVolume, Gaussian, Grid, Interaction, Point, Potential, Power
from wgf.methods.finite_volume.debts import pay_off
from wgf.problem.discrete.convolution import Convolution
from wgf.problem.discrete.faces import Faces
from wgf.problem.field import Field

LINE = Grid((-5, 5), cells=400)
CIRCLE = Grid((0, 2 * np.pi), cells=128, boundary="periodic")
TIGHT = FiniteVolume(1e-7)


def unit(values, grid):
    return values / grid.integrate(values)


def order(error, *cells):
    return np.log(error(cells[0]) / error(cells[1])) / np.log(cells[1] / cells[0])


@pytest.mark.parametrize("seed", [*range(40), 1275, 1367, 1639, 3971, 4335])
def test_guarantees_hold_on_random_equations(seed):
    experiment = random_equation(seed)
    result = wgf.run(experiment)
    gone = result.absorbed.sum(1) if "absorbed" in result.series else 0
    assert_allclose(result.mass + gone, experiment["mass"], rtol=1e-12)
    assert result.density.min() >= 0 and not result.density[:, ~result.grid.free].any()
    if "energy" in experiment and "absorbed" not in result.series:
        assert (result.energy[1:] <= result.energy[:-1] + 1e-12 * np.abs(result.energy[1:])).all()


def test_a_power_alone_is_barenblatts_solution_with_its_mass_and_energy():
    grid = Grid((-8, 8), cells=800)
    result = wgf.solve(Power(2), barenblatt(grid.mesh, 1), grid, [3], mass="as-given")
    assert l1(result, barenblatt(grid.mesh, 4)) < 1e-4 * result.mass[0]
    assert_allclose(result.energy, [grid.integrate(q**2) for q in result.density], rtol=1e-12)


@pytest.mark.parametrize(
    "energy", [Entropy(0.7) + Potential("x^2/2 + 3"), Power(3, 0.2), FDivergence("hellinger", "1")]
)
def test_a_reduced_flow_is_the_general_one(energy):
    """A mobility that only seems to vary keeps a flow off the tuned path."""
    flow = (energy, Gaussian(1, 0.5), LINE, [0.2, 0.5], TIGHT)
    reduced, general = (wgf.solve(*flow, mass=2.5, mobility=mobility) for mobility in (1.5, "1.5 + 0*x"))
    assert "current" in general.series and "current" not in reduced.series
    assert l1(general, reduced.density[-1]) < 1e-6
    for name in ("mass", "energy", "dissipation"):
        assert_allclose(general.series[name], reduced.series[name], rtol=1e-4)
    assert_allclose(general.current(), reduced.current(), atol=1e-4)


def test_dissipation_is_the_slope_of_the_energy():
    energy = FDivergence("jeffreys", Gaussian(0, 2)) + Power(2) + Potential("sin(x)") + Interaction("exp(-r^2)")
    options = {"mass": 2, "mobility": "2 + cos(x)", "geometry": {"wasserstein": 0.5, "fisher-rao": 2}}
    result = wgf.solve(energy, Gaussian(1, 1), LINE, [0.099, 0.1, 0.101], TIGHT, **options)
    assert (result.energy[1] - result.energy[3]) / 0.002 == pytest.approx(result.dissipation[2], rel=2e-3)


def test_a_porous_medium_in_a_trap_keeps_its_shape():
    """q = max(a - b (x - c)², 0) solves dq/dt = Δq² + div(x q) if b' = 3 b - 12 b², with c = c0 exp(-t)."""

    def exact(x, t):
        b = 1 / (4 - 3 * np.exp(-3 * t))
        return np.maximum((9 * b / 16) ** (1 / 3) - b * (x - np.exp(-t)) ** 2, 0)

    def error(cells):
        grid = Grid((-3, 3), cells=cells)
        result = wgf.solve(Power(2) + Potential("x^2/2"), exact(grid.x, 0), grid, [0.2, 0.4, 0.6, 0.8], TIGHT, mass=1)
        return np.mean([l1(result, exact(grid.x, t), k) for k, t in enumerate(result.t)])

    assert error(400) < 1e-4
    assert order(error, 100, 400) > 1.7


@pytest.mark.parametrize("diffusion", [1, 0])
def test_quadratic_attraction_is_second_order(diffusion):
    def error(cells):
        grid = Grid((-5, 7), cells=cells)
        result = wgf.solve(Entropy(diffusion) + Interaction("r^2/2"), Gaussian(1, 0.5), grid, [0.5], TIGHT)
        return l1(result, gaussian(grid.mesh, 1, diffusion + (0.5 - diffusion) * np.exp(-1)))

    assert error(400) < 1e-3
    assert order(error, 200, 400) == pytest.approx(2, abs=0.25)


@pytest.mark.parametrize(
    ("ndim", "kernel", "exact"),
    [
        (1, "log(r)", -(np.euler_gamma + np.log(2)) / 2),
        (1, "r^-0.5", special.gamma(0.25) / (2**0.25 * np.sqrt(np.pi))),
        (1, lambda r: r, np.sqrt(2 / np.pi)),
        (2, "log(r)", (np.log(2) - np.euler_gamma) / 2),
        (2, "1/r", np.sqrt(np.pi / 2)),
        (2, lambda x, y: (x + y) ** 2, 2),
    ],
)
def test_singular_kernels_are_summed_to_high_order(ndim, kernel, exact):
    """W * q at the centre of a standard Gaussian, on stretched cells."""
    grid = Grid(*[(-7, 7)] * ndim, cells=[141, 101][:ndim])
    potential = Convolution(Field(kernel), grid)(gaussian(grid.mesh, 0, 1) * grid.cell_volume)
    assert potential.flat[grid.size // 2] == pytest.approx(exact, abs=1e-4)


def test_log_repulsion_comes_to_rest_on_the_semicircle():
    grid = Grid((-2, 2), cells=200)
    result = wgf.solve(Interaction("r^2/2 - log(r)"), Gaussian(0, 0.1), grid, "steady")
    assert result.t.tolist() == [np.inf]
    assert l1(result, np.sqrt(np.maximum(2 - grid.x**2, 0)) / np.pi) < 1e-3


@pytest.mark.parametrize(("cells", "variance"), [(256, 0.1), (256, 0.2), (400, 0.1)])
def test_the_grid_does_not_draw_a_swarm_off_its_centre(cells, variance):
    result = wgf.solve(Interaction("r^2/2 - log(r)"), Gaussian(0, variance), Grid((-2, 2), cells=cells), "steady")
    assert abs(result.mean[0, 0]) < 1e-6 and not result.remarks


@pytest.mark.parametrize(
    ("diffusion", "start", "grid"),
    [
        (Entropy(0.02), "4*exp(-10*(x + 1)^2) + exp(-10*(x - 2.7)^2)", Grid((-5, 5), cells=200, boundary="periodic")),
        (Power(1.5, 0.04), "19*(abs(x + 1) < 0.5) + (abs(x - 2.6) < 0.5)", Grid((-5, 8), cells=520)),
    ],
)
def test_a_small_clump_still_joins_a_large_one_that_recoils(diffusion, start, grid):
    result = wgf.solve(diffusion + Interaction("-exp(-r^2)"), start, grid, "steady", mass=1)
    assert result.covariance[0, 0, 0] < 0.05


def test_kuramoto_settles_on_its_order_parameter():
    result = wgf.solve(Entropy(1) + Interaction("-4*cos(x)"), "1 + 0.1*cos(x - 1)", CIRCLE, "steady", mass=1)
    exact = optimize.brentq(lambda r: special.i1(4 * r) / special.i0(4 * r) - r, 0.1, 1)
    assert CIRCLE.integrate(result.density[0] * np.exp(1j * CIRCLE.x).real) == pytest.approx(
        exact * np.cos(1), abs=1e-4
    )


def test_the_tolerance_holds_through_an_instability():
    flow = (Entropy(1) + Interaction("-4*cos(x)"), "1 + 1e-5*cos(x)", CIRCLE, [5, 10, 11, 12])
    result, fine = wgf.solve(*flow, mass=1), wgf.solve(*flow, FiniteVolume(1e-6), mass=1)
    assert np.ptp(result.density[1]) * np.pi == pytest.approx(1e-5 * np.exp(5), rel=0.01)
    assert max(l1(result, fine.density[k], k) for k in range(5)) < 1e-4


def test_keller_segel_spreads_below_the_critical_mass_and_blows_up_above():
    grid = Grid((-4, 4), (-4, 4), cells=96)
    flow = (Entropy(1) + Interaction("log(r)/(2*pi)"), Gaussian([0, 0], 0.25), grid)
    result = wgf.solve(*flow, [0.1], mass=4 * np.pi)
    assert np.diff(np.trace(result.covariance, axis1=1, axis2=2))[0] / 0.1 == pytest.approx(2, rel=0.02)
    with pytest.raises(wgf.UnfinishedError, match=r"blow-up at t = 0\.2") as raised:
        wgf.solve(*flow, np.linspace(0, 1, 101), mass=12 * np.pi)
    assert 0.19 < raised.value.result.t[-1] <= 0.26


def test_neither_a_point_start_nor_a_smooth_collapse_is_a_blow_up():
    grid = Grid((-2, 2), (-2, 2), cells=41)
    assert wgf.solve(Entropy(1) + Interaction("log(r)/(2*pi)"), Point([0, 0]), grid, [1], mass=6).complete
    assert "too coarse" in wgf.solve(Interaction("r^2"), Gaussian(0, 0.1), LINE, [10]).remarks[0]


def test_a_dragged_trap_in_si_units():
    grid, lag = Grid((-4e-7, 8e-7), cells=400), 9.4e-3
    energy = Entropy(4.14e-21) + Potential(lambda x, t: 1e-6 * (x - 1e-5 * t) ** 2 / 2)
    result = wgf.solve(energy, Gaussian(0, 4.14e-15), grid, [2 * lag], mobility=1 / 9.4e-9)
    assert l1(result, gaussian(grid.mesh, 1e-5 * lag * (1 + np.exp(-2)), 4.14e-15)) < 5e-4


@pytest.mark.parametrize(
    ("drift", "moved"),
    [
        ("0.1*(t > 40)", 1),
        ("1e4*(7 < t < 7.0001)", 1),
        ("exp(-(t - 7)^2/1e-10)/1e-5", np.sqrt(np.pi)),
        ("sin(2*pi*t)^2/25", 1),
        (lambda x, t: 10.0 * (7 < t < 7.1), 1),
    ],
)
def test_no_step_jumps_over_a_switch_or_a_pulse(drift, moved):
    result = wgf.solve(SDE(drift, 1e-3), Gaussian(-1, 0.1), LINE, [50])
    assert result.mean[-1, 0] + 1 == pytest.approx(moved, abs=1e-3)


def test_a_small_switch_keeps_the_tolerance():
    sde = SDE("x - x^3 - 0.307*sin(2*x) + (t > 0.005)", 0.904)
    flow = sde, "uniform", Grid((-2.343, 2.756), cells=207, boundary="periodic"), [0.0095262]
    assert l1(wgf.solve(*flow), wgf.solve(*flow, FiniteVolume(1e-7)).density[-1]) < 5e-5


@pytest.mark.parametrize("law", [Potential("x^4/4 - x^2/2"), Interaction("r^4/4 - r^2/2")], ids=["well", "swarm"])
def test_pure_transport_keeps_the_tolerance_in_few_steps(law):
    flow = law, Gaussian(0.5, 0.3), Grid((-4, 4), cells=500), [0.75, 1.5]
    result = wgf.solve(*flow)
    assert l1(result, wgf.solve(*flow, FiniteVolume(1e-6)).density[-1]) < 1e-4
    assert len(wgf.solve(*flow[:2], Grid((-4, 4), cells=2000), flow[3]).steps["t"]) < 400


@pytest.mark.parametrize("law", [Interaction("r^4/8 - 0.87*r^2/2"), Interaction("r^4/8 - 0.75*r^2") + Entropy(0.017)])
def test_a_receding_front_does_not_move_the_centre_of_a_swarm(law):
    flow = law, Gaussian(0.5, 0.35), Grid((-3, 3), cells=250), [4]
    assert l1(wgf.solve(*flow), wgf.solve(*flow, FiniteVolume(1e-6)).density[-1]) < 6e-5


def test_a_clump_that_is_tipped_over_a_barrier_keeps_the_tolerance():
    law = Potential("0.13*x^2 - 0.945*cos(2*pi*x/3) - 0.377*x*sin(2*t)") + Entropy(1.5e-3)
    flow = law, Gaussian(0.5, 0.09), Grid((-3, 3), cells=2952), [2.1]
    assert l1(wgf.solve(*flow), wgf.solve(*flow, FiniteVolume(2e-6)).density[-1]) < 1e-4


@given(st.integers(0, 999))
def test_debts_are_paid_by_the_nearest_richer_cells(seed):
    grid, rng = Grid((-1, 1), (-1, 1), cells=(15, 12)), np.random.default_rng(seed)
    wealth, faces = np.exp(-8 * sum(x**2 for x in grid.mesh)).ravel(), Faces(grid, grid.free)
    masses = wealth + 1e-3 * rng.normal(size=grid.size)
    pay_off(paid := masses.copy(), wealth, faces.low, faces.high)
    assert masses.min() < 0 == paid.min()
    assert paid.sum() == pytest.approx(masses.sum(), rel=1e-14)
    assert np.array_equal(paid[wealth > 0.2], masses[wealth > 0.2])


def test_kramers_equation_is_second_order_without_diffusion_in_position():
    force, start = np.array([[0, 1], [-1, -1.0]]), 0.3 * np.eye(2)
    decay = linalg.expm(force)

    def error(cells):
        grid = Grid((-5, 5), (-5, 5), cells=cells)
        result = wgf.solve(SDE(["y", "-x - y"], [0, 0.5]), Gaussian([1, 0], start), grid, [1], FiniteVolume(1e-5))
        return l1(result, gaussian(grid.mesh, decay[:, 0], np.eye(2) / 2 + decay @ (start - np.eye(2) / 2) @ decay.T))

    assert error(128) < 5e-3
    assert order(error, 64, 128) > 1.85


@pytest.mark.parametrize("position", "xy")
def test_kramers_steady_state_in_a_double_well_is_boltzmanns(position):
    def error(cells):
        grid, way = Grid((-2.5, 2.5), (-2.5, 2.5), cells=cells), 1 if position == "x" else -1
        (x, v), (at, speed) = grid.mesh[::way], "xy"[::way]
        sde = SDE([speed, f"2*({at} - {at}^3) - {speed}"][::way], [0, 0.25][::way])
        result = wgf.solve(sde, Gaussian([1, 0][::way], 0.1), grid, "steady")
        return l1(result, unit(np.exp(-2 * ((x**2 - 1) ** 2 + v**2)), grid))

    assert error(160) < 6e-3
    assert order(error, 80, 160) > 1.85


def test_kramers_steady_state_weighs_wells_across_a_high_barrier():
    """The barrier is 25 times the temperature, and first-order rates would put a quarter of the mass astray."""
    grid = Grid((-1.6, 1.6), (-2.4, 2.4), cells=128)
    x, v = grid.mesh
    result = wgf.solve(SDE(["y", "8*(x - x^3) + 0.08 - y"], [0, 0.08]), Gaussian([1, 0], 0.05), grid, "steady")
    assert l1(result, unit(np.exp(x - (2 * (x**2 - 1) ** 2 + v**2 / 2) / 0.08), grid)) < 0.1


@pytest.mark.parametrize(("convention", "power"), [("ito", -1), ("Stratonovich", -0.5), ("fick", 0)])
def test_conventions(convention, power):
    grid = Grid((0, 1), cells=200)
    result = wgf.solve(SDE(0, "1 + x", convention), "uniform", grid, "steady")
    assert l1(result, unit((1 + grid.x) ** power, grid)) < 1e-5


def test_a_tilted_ring_carries_its_steady_current(tmp_path):
    def weight(x):
        return integrate.quad(lambda s: np.exp(np.cos(x + s) - np.cos(x) - s), 0, 2 * np.pi)[0]

    exact = np.array([weight(x) for x in CIRCLE.x])
    wgf.solve(SDE("1 + sin(x)", 1), "uniform", CIRCLE, "steady", output=tmp_path / "ring.h5")
    result = wgf.load(tmp_path / "ring.h5")
    assert l1(result, unit(exact, CIRCLE)) < 3e-4
    assert_allclose(result.current(), (1 - np.exp(-2 * np.pi)) / CIRCLE.integrate(exact), rtol=3e-4)


@pytest.mark.parametrize("ndim", [1, 2])
def test_a_steady_state_weighs_wells_that_no_run_would_connect(ndim):
    grid = Grid(*[(-2, 2), (-0.5, 0.5)][:ndim], cells=[300, 30][:ndim])
    exact = unit(np.exp(-((grid.mesh[0] ** 2 - 1) ** 2 - 0.01 * grid.mesh[0]) / 0.015) * np.ones(grid.shape), grid)
    start = Point([1, 0][:ndim])
    assert l1(wgf.solve(SDE(["0.01 - 4*x*(x^2 - 1)", 0][:ndim], 0.015), start, grid, "steady"), exact) < 1e-3
    energy = Entropy(0.015) + Potential("(x^2 - 1)^2 - 0.01*x")
    for mobility in (None, "2 + x/2"):
        assert l1(wgf.solve(energy, start, grid, "steady", mobility=mobility), exact) < 1e-10


@pytest.mark.parametrize("energy", [Power(0.5), Power(2) + Entropy(0.01), FDivergence("forward-kl", Gaussian(0, 2))])
def test_a_steady_state_is_where_the_flow_ends(energy):
    flow = (energy + Potential("x^2/4"), Gaussian(1, 0.3), LINE)
    assert l1(wgf.solve(*flow, "steady", mass=2), wgf.solve(*flow, [1e4], mass=2).density[-1]) < 1e-9


def test_a_porous_medium_stays_in_the_well_where_it_starts():
    result = wgf.solve(Power(2, 0.05) + Potential("(x^2 - 1)^2"), "abs(x - 1) < 0.3", LINE, "steady", mass=1)
    q = result.density[0]
    assert q[LINE.x < 0].max() < 1e-12
    assert np.ptp((0.1 * q + (LINE.x**2 - 1) ** 2)[q > 1e-6]) < 1e-8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"energy": {"power": {"m": 2}}, "initial": "3*exp(-x^2)"}, "initial: this integrates to 5.3.*mass: as-given"),
        ({"energy": {"power": {"m": 1}}}, "energy.power.m: .*entropy"),
        ({"energy": {"entropy": -1}}, "energy.entropy: diffusion cannot run backward"),
        ({"energy": {"divergence": "pearson", "entropy": 1}}, "'target' is missing"),
        ({"energy": {"interaction": "x"}}, "energy.interaction: .*even"),
        ({"energy": {"interaction": "1/r"}}, "energy.interaction: .*not integrable"),
        ({"energy": {"potential": "log(x)"}}, "energy.potential: .*not finite at x = -"),
        ({"energy": {"potential": "r"}}, "energy.potential: .*'r'"),
        ({"mobility": "x"}, "mobility: .*not above 0 at x = -"),
        ({"mobility": "1 + t"}, "mobility: .*'t'"),
        ({"mass": 0}, "mass: expected a number above 0"),
        ({"geometry": "fisher"}, "geometry: .*Did you mean 'fisher-rao'"),
        ({"geometry": {"wasserstein": 0}}, "geometry: nothing would move"),
        ({"sde": {"drift": 0, "diffusion": 1}}, "not both"),
        ({"energy": None}, "'energy' is missing"),
        ({"energy": None, "sde": {"drift": 0, "diffusion": "1 + x^2"}}, "sde: .*convention"),
        ({"energy": None, "sde": {"drift": [0, 0], "diffusion": 1}}, "sde.drift: the domain is 1D"),
        ({"energy": None, "sde": {"drift": 0, "diffusion": -1}}, "sde.diffusion: .*negative"),
        ({"energy": None, "sde": {"drift": 1, "diffusion": 0}, "time": "steady"}, "time: without diffusion"),
        ({"energy": {"potential": "x*t"}, "time": "steady"}, "time: there is no steady state"),
        (
            {"solver": {"method": "jko"}, "energy": {"potential": "x*t"}},
            "jko cannot take a dependence on t; use finite",
        ),
    ],
)
def test_bad_equations_name_the_key_and_the_remedy(changes, message):
    plain = {"domain": {"x": [-3, 3], "cells": 30}, "energy": {"entropy": 1}, "initial": "uniform", "time": [1]}
    with pytest.raises(wgf.InputError, match=message):
        wgf.run(plain | changes)


@pytest.mark.parametrize("method", [FiniteVolume(), wgf.Spectral(tolerance=1e-6)])
def test_a_rotation_does_not_hold_the_step_at_the_edge_of_stability(method):
    ring = Grid((0, 2 * np.pi), cells=128, boundary="periodic")
    flow = (SDE("3 + sin(x)", 0.3), "exp(cos(x))", ring)
    result = wgf.solve(*flow, [1e6], method)
    assert len(result.steps["t"]) < 3000
    assert l1(result, wgf.solve(*flow, "steady", method).density[0]) < 1e-6


@pytest.mark.parametrize("law", [Power(2), Power(2) + Potential("x^2/100000")])
def test_a_front_crosses_many_cells_in_one_iteration(law):
    grid = Grid((-4, 4), cells=20_000)
    start, exact = (np.maximum(0.3 - grid.x**2 / 12 / t ** (2 / 3), 0) / t ** (1 / 3) for t in (0.1, 1.1))
    result = wgf.solve(law, start, grid, [1], mass="as-given")
    assert l1(result, exact) < 1e-4 * result.mass[0]
    assert result.steps["iterations"].sum() < ((exact > 0).sum() - (start > 0).sum()) / 4
    assert (result.density[-1] > 1e-12).sum() == pytest.approx((exact > 0).sum(), rel=0.005)


def test_a_violent_start_is_not_taken_for_an_instability():
    result = wgf.run(random_equation(4675))
    assert len(result.steps["t"]) < 1500 and not any("unstable" in remark for remark in result.remarks)


@pytest.mark.parametrize("cells", [200, 201])
@pytest.mark.parametrize(("convention", "ratio"), [("ito", 10), ("stratonovich", 10**0.5), ("fick", 1)])
def test_each_convention_is_right_across_a_jump_in_the_diffusion(convention, ratio, cells):
    law = SDE(0, "where(x < 0.5, 1, 10)", convention)
    (steady,) = wgf.solve(law, "uniform", Grid((0, 1), cells=cells), "steady").density
    assert steady[0] / steady[-1] == pytest.approx(ratio, rel=1e-9)
    exits = wgf.solve(law, Point(0.3), Grid((0, 1), cells=cells, boundary="absorbing"), [1]).first_passage()
    assert exits.probabilities["x-high"] == pytest.approx(0.3 / (0.5 + 0.05 * ratio), abs=3e-3)


@pytest.mark.parametrize(("cells", "diffusion"), [((320, 320), 0.02), ((400,), 0.003)])
def test_a_steady_state_weighs_wells_on_any_grid(cells, diffusion):
    grid = Grid(*[(-2, 2), (-1, 1)][: len(cells)], cells=cells)
    law = SDE([f"-4*x*(x^2 - 1) - {diffusion}", "-y"][: grid.ndim], diffusion)
    (steady,) = wgf.solve(law, Point([1, 0][: grid.ndim]), grid, "steady").density
    weights = np.exp(-((grid.x**2 - 1) ** 2) / diffusion - grid.x)
    assert grid.integrate(steady[grid.x > 0]) == pytest.approx(weights[grid.x > 0].sum() / weights.sum(), abs=1e-4)


@pytest.mark.parametrize(("half", "mean", "creeping"), [(5, 0, False), (8, 1, True)])
def test_a_clump_goes_to_the_middle_only_if_it_feels_the_walls(half, mean, creeping):
    result = wgf.solve(Entropy(1) + Interaction("r^2/2"), Gaussian(1, 0.2), Grid((-half, half), cells=256), "steady")
    assert result.mean[0, 0] == pytest.approx(mean, abs=1e-4) and len(result.steps["t"]) < 1000
    assert any("put at rest" in remark for remark in result.remarks) == creeping


def test_a_collapse_below_the_critical_mass_is_laid_to_the_grid():
    flow = (Entropy(1) + Interaction("log(r)/(2*pi)"), Gaussian([0, 0], 0.02), Grid((-6, 6), (-6, 6), cells=65), [3])
    for mass, message in ((7.9, "^the grid is too coarse"), (8.1, "^blow-up")):
        with pytest.raises(wgf.SolverError, match=message):
            wgf.solve(*flow, mass=mass * np.pi)
