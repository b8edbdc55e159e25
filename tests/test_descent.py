"""Steepest directions against their dual problems, and descents against what they should find."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, optimize

import wgf
from wgf import InputError, SolverError
from wgf.descent import direction, gradient_flow, minimize

SEEDS = st.integers(0, 999)
POWERS = st.sampled_from([1, 1 + 1e-9, 1.01, 1.5, 2, 3, 50, 1e4, np.inf])
CURVATURE = np.array([[3.0, 1], [1, 2]])


def length(x, p):
    largest = np.abs(x).max()
    return largest * np.linalg.norm(x / largest, p)


def dual(p):
    return np.inf if p == 1 else 1 + 1 / (p - 1)


def bowl(x):
    return x @ CURVATURE @ x / 2


def slope(x):
    return CURVATURE @ x


@given(SEEDS, POWERS, st.sampled_from([1e-200, 1, 1e200]))
def test_free_direction_attains_the_dual_norm(seed, p, scale):
    g = np.random.default_rng(seed).normal(size=20)
    d = direction(scale * g, p)
    assert length(d, p) == pytest.approx(1, rel=1e-12) and g @ d == pytest.approx(-length(g, dual(p)), rel=1e-12)


@given(SEEDS, POWERS, st.integers(0, 3))
def test_tangent_direction_attains_the_least_dual_norm(seed, p, ties):
    g, w = np.random.default_rng(seed).normal(size=(2, 20))
    w[:ties] = np.sign(w[:ties]) * np.abs(w).max()
    w /= length(w, p)
    normal = np.sign(w) * np.abs(w) ** (p - 1)
    least = optimize.minimize_scalar(lambda c: length(g + c * normal, dual(p)), method="golden", tol=1e-13).fun
    d = direction(g, p, sphere=w)
    assert [length(d, p), normal @ d, g @ d] == pytest.approx([1, 0, -least], abs=1e-9)


def test_the_familiar_cases():
    g, w = np.array([3.0, -4, 0.5]), np.array([0.2, -1, 0.5])
    assert direction(g, np.inf).tolist() == [-1, 1, -1] and direction(g, 1).tolist() == [0, 1, 0]
    assert direction(g, np.inf, sphere=w).tolist() == [-1, 0, -1]
    assert direction(g, sphere=[0, 0, 1]) == pytest.approx([-0.6, 0.8, 0])


@given(SEEDS, POWERS)
def test_a_zero_or_normal_gradient_gives_no_direction(seed, p):
    w = np.random.default_rng(seed).normal(size=9)
    w /= length(w, p)
    assert not direction(0 * w, p).any() and not direction(0 * w, p, sphere=w).any()
    assert not direction(-3 * np.sign(w) * np.abs(w) ** (p - 1), p, sphere=w).any()


@given(SEEDS)
def test_spectral_directions(seed):
    g, w = np.random.default_rng(seed).normal(size=(2, 5, 3))
    assert direction(g, "spectral") == pytest.approx(-linalg.polar(g)[0])
    assert np.linalg.matrix_rank(direction(np.outer(g[:, 0], g[0]), "spectral")) == 1
    left, values, right = np.linalg.svd(w)
    normal, d = np.outer(left[:, 0], right[0]), direction(g, "spectral", sphere=w / values[0])
    least = optimize.minimize_scalar(lambda c: np.linalg.norm(g + c * normal, "nuc"), tol=1e-12).fun
    assert [np.linalg.norm(d, 2), np.vdot(normal, d), np.vdot(g, d)] == pytest.approx([1, 0, -least], abs=1e-9)


@pytest.mark.parametrize("options", [{"step": 0.05}, {"norm": 2, "step": lambda k: 0.3 * 0.98**k}])
def test_sphere_descent_finds_the_lowest_eigenvector(options):
    root = np.random.default_rng(0).normal(size=(6, 6))
    matrix = root + root.T
    result = minimize(lambda x: x @ matrix @ x, np.ones(6), jac=lambda x: 2 * matrix @ x, sphere=True, **options)
    values, vectors = np.linalg.eigh(matrix)
    assert result.fun == pytest.approx(values[0]) and abs(result.x @ vectors[:, 0]) == pytest.approx(1)
    assert np.linalg.norm(result.path, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("p", [1.5, 4])
def test_descent_on_a_p_sphere_finds_the_dual_vector(p):
    g = np.array([1.0, -2, 0.5])
    result = minimize(lambda x: g @ x, [1, 1, 1], norm=p, sphere=True, step=0.3 * 0.95 ** np.arange(300))
    assert result.x == pytest.approx(direction(g, p), abs=1e-5)


def test_natural_gradient_ignores_the_parametrisation_to_first_order():
    """A Gaussian is fitted by its mean and deviation, and by its mean and log deviation."""

    def loss(mean, deviation):
        return (mean**2 + deviation**2) / 2 - np.log(deviation)

    def apart(step):
        count = {"step": step, "maxiter": round(1 / step)}
        plain = minimize(lambda x: loss(*x), [2, 0.3], fisher=lambda x: np.diag([1, 2]) / x[1] ** 2, **count).x
        fisher = {"fisher": lambda x: np.diag([np.exp(-2 * x[1]), 2])}
        mean, log = minimize(lambda x: loss(x[0], np.exp(x[1])), [2, np.log(0.3)], **fisher, **count).x
        return np.hypot(*(plain - [mean, np.exp(log)]))

    assert apart(0.02) / apart(0.01) == pytest.approx(2, rel=0.03) and apart(0.01) < 1e-3


@pytest.mark.parametrize("proximal", [False, True])
def test_steps_approach_the_flow_at_first_order(proximal):
    exact = gradient_flow(bowl, [1, -2], [0, 1], slope)[-1]
    assert exact == pytest.approx(linalg.expm(-CURVATURE) @ [1, -2], rel=1e-8)
    ends = [minimize(bowl, [1, -2], jac=slope, step=1 / n, maxiter=n, proximal=proximal).x for n in (50, 100)]
    assert linalg.norm(ends[0] - exact) / linalg.norm(ends[1] - exact) == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("step", [1e-6, 1, 1e6])
def test_a_proximal_step_is_exact_at_any_length(step):
    found = minimize(bowl, [1, -2], jac=slope, step=step, maxiter=1, proximal=True).x
    assert found == pytest.approx(np.linalg.solve(np.eye(2) + step * CURVATURE, [1, -2]), rel=1e-10)


def test_stochastic_gradients_with_a_schedule_average_their_samples():
    samples = np.random.default_rng(0).normal(size=(200, 2))
    draws = iter(samples)
    result = minimize(bowl, [5, 5], jac=lambda x: x - next(draws), step=lambda k: 1 / (k + 1), maxiter=200)
    assert result.x == pytest.approx(samples.mean(0)) and result.path.shape == (201, 2)


def test_as_a_method_of_scipy():
    seen = []
    result = optimize.minimize(
        lambda x, shift: (bowl(x - shift), slope(x - shift)),
        [1, -2],
        (3,),
        minimize,
        jac=True,
        tol=1e-12,
        callback=seen.append,
        options={"step": 0.3},
    )
    assert result.success and result.x == pytest.approx([3, 3]) and len(seen) == result.nit < 100


def test_a_callback_may_take_scipys_result_and_stop_the_descent():
    def enough(intermediate_result):
        if intermediate_result.fun < 0.1:
            raise StopIteration

    result = optimize.minimize(bowl, [1, -2], method=minimize, callback=enough)
    assert result.status == 99 and result.fun < 0.1 < bowl(result.path[-2])


@pytest.mark.parametrize(
    ("start", "units"),
    [([1, 1e6], [1, 1e6]), ([0, 1e6], [1, 1e6]), ([1e-14, 1e-20], [1, 1]), ([1e-9, 0], [1e-9, 1e-9])],
)
def test_differences_suit_any_units(start, units):
    first, second = minimize(lambda x: np.exp(x / units).sum(), start, step=1, maxiter=1).path
    assert first - second == pytest.approx(np.exp(first / units) / units, rel=1e-5)


def test_a_flow_may_leave_a_start_near_0():
    assert gradient_flow(lambda x: (x - 1) ** 2, [1e-20], [1], lambda x: 2 * x - 2) == pytest.approx(1 - np.exp(-2))


@pytest.mark.parametrize("natural", [False, True])
def test_sphere_and_natural_steps_approach_the_fisher_rao_flow(natural):
    grid = wgf.Grid((-2, 2), cells=16)
    flow = wgf.FDivergence(target=wgf.Gaussian(1, 1)), wgf.Gaussian(-1, 2), grid, [1]
    result = wgf.solve(*flow, wgf.FiniteVolume(1e-7), geometry="fisher-rao")
    (start, end), p = result.density * grid.cell_volume, result.target * grid.cell_volume

    def kl(q):
        return q @ np.log(q / p)

    def error(n):
        if natural:
            metric = {"jac": lambda q: np.log(q / p) - kl(q), "fisher": lambda q: np.diag(1 / q)}
            return np.abs(minimize(kl, start, step=1 / n, maxiter=n, **metric).x - end).sum()
        sphere = {"jac": lambda s: 2 * s * np.log(s**2 / p), "sphere": True}
        return np.abs(minimize(lambda s: kl(s**2), start**0.5, step=0.25 / n, maxiter=n, **sphere).x ** 2 - end).sum()

    assert error(100) / error(200) == pytest.approx(2, rel=0.03)


def test_failures_are_reported():
    assert "diverge" in minimize(bowl, [1, 1], jac=slope, step=10).message
    assert not minimize(bowl, [1, 1], jac=slope, maxiter=3, tol=1e-9).success
    with pytest.raises(SolverError, match="infinity"):
        gradient_flow(lambda x: -(x**3), [1.0], [1], lambda x: -3 * x**2)


@pytest.mark.parametrize(
    ("call", "clue"),
    [
        (lambda: direction([1, np.nan]), r"entry \[1\] is nan"),
        (lambda: direction([1, 2], 0.5), "from 1 to"),
        (lambda: direction([1, 2], "spectral"), "matrix"),
        (lambda: direction([1, 2], sphere=[1, 0, 0]), "shape"),
        (lambda: direction([1, 2], 3, sphere=[0.6, 0.8]), "not 1"),
        (lambda: minimize(bowl, [1, 2], jac=lambda x: x * np.nan), "the gradient"),
        (lambda: minimize(bowl, [1, 2], proximal=True, norm=2), "choose one"),
        (lambda: minimize(bowl, [1, 2], fisher=-np.eye(2)), "positive definite"),
        (lambda: minimize(bowl, [1, 2], fisher=[[2, 0], [1, 2]]), "symmetric"),
        (lambda: minimize(bowl, [1, 2], sphere=[1, 0]), "True or False"),
        (lambda: minimize(bowl, [1, 2], jac="2-point"), "a function"),
        (lambda: minimize(bowl, [1, 2], tol=-1), "tol"),
        (lambda: minimize(slope, [1, 2]), "one number"),
        (lambda: minimize(bowl, [1, 2], step=-1), "step"),
        (lambda: minimize(bowl, [1, 2], bounds=[(0, 1)] * 2), "not supported"),
        (lambda: gradient_flow(bowl, [1, 2], [1, 0.5]), "increase"),
    ],
)
def test_bad_input(call, clue):
    with pytest.raises(InputError, match=clue):
        call()


def test_it_needs_only_numpy_and_scipy():
    script = "import sys, wgf; wgf.descent.direction([1]); print({'numba', 'h5py', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
