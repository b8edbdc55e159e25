"""Divergences against their defining formulas, and users' own generators against the named ones."""

import math

import numpy as np
import pytest
from exact import DIVERGENCES, GENERATORS
from hypothesis import given
from hypothesis import strategies as st

from wgf import FDivergence, InputError
from wgf.problem.divergences import NAMED, Alpha
from wgf.problem.generator import Tabulated, from_generator

LOG_U = np.linspace(-5, 5, 41) + 0.013
CURVATURES = dict(zip(DIVERGENCES, [1, 1, 2, 0.5, 0.25, 2, 2], strict=True))


def assert_follows(divergence, f, variation, rtol):
    rng = np.random.default_rng(0)
    p, q = rng.dirichlet(np.ones(50), 2)
    assert divergence.between(q, p, np.log(p)) + divergence.offset == pytest.approx((q * f(p / q)).sum(), rel=rtol)

    def derivative(function):
        return (function(LOG_U + 1e-5) - function(LOG_U - 1e-5)) / 2e-5

    _, diffusivity, exponent = divergence.pressure(LOG_U)
    assert diffusivity == pytest.approx(derivative(lambda at: variation(np.exp(-at))), rel=max(rtol, 1e-5))
    slope = derivative(lambda at: divergence.pressure(at).ratio * np.exp(at)) / np.exp(LOG_U)
    assert diffusivity == pytest.approx(slope, rel=1e-5)
    assert exponent == pytest.approx(1 + derivative(lambda at: np.log(divergence.pressure(at).diffusivity)), abs=1e-6)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_named_divergence(name):
    assert_follows(NAMED[name], *GENERATORS[name], 1e-12)
    assert NAMED[name].curvature == CURVATURES[name]


@given(st.floats(-2, 3).filter(lambda a: min(abs(a), abs(a - 1)) > 1e-2))
def test_alpha_family(a):
    def f(r):
        return (r ** (1 - a) - (1 - a) * r - a) / (a * (a - 1))

    assert_follows(Alpha(a), f, lambda r: r ** (1 - a) / (a - 1), 1e-10)


@pytest.mark.parametrize(("a", "name"), [(1e-12, "forward-kl"), (-1e-12, "forward-kl"), (1 + 1e-12, "reverse-kl")])
def test_alpha_is_continuous_at_the_kl_divergences(a, name):
    assert_follows(Alpha(a), *GENERATORS[name], 1e-9)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_own_generator_matches_the_named_one(name):
    own = from_generator(GENERATORS[name][0])
    assert isinstance(own, Tabulated if name in ("jeffreys", "jensen-shannon") else Alpha)
    assert_follows(own, *GENERATORS[name], 1e-6)
    assert own.limits == pytest.approx(NAMED[name].limits, rel=1e-4)
    far = np.array([-60.0, 60.0])
    assert own.pressure(far).diffusivity == pytest.approx(NAMED[name].pressure(far).diffusivity, rel=1e-2)


def test_own_generator_keeps_its_constant_and_its_scale():
    own = from_generator(lambda r: 1e-20 * (r**2 - np.log(r) + 3 * r))
    assert own.offset == pytest.approx(4e-20, rel=1e-12, abs=0)
    assert own.curvature == pytest.approx(3e-20, rel=1e-8, abs=0)


def test_generator_that_turns_straight_stops_diffusing():
    huber = from_generator(lambda r: np.where(r < 2, (r - 1) ** 2, 2 * r - 3))
    inside, outside = huber.pressure(-np.log([1.5, 3.0])).diffusivity
    assert inside == pytest.approx(2 * 1.5**2) and outside < 1e-6


@pytest.mark.parametrize(
    ("name", "no_q", "no_p"),
    [("reverse-kl", 1, np.inf), ("forward-kl", np.inf, 1), ("hellinger", 1, 1), ("pearson", 1, np.inf)],
)
def test_empty_cells(name, no_q, no_p):
    one, none = np.ones(1), np.zeros(1)
    assert NAMED[name].between(none, one, none) == pytest.approx(no_q)
    assert NAMED[name].between(one, none, -np.inf * one) == pytest.approx(no_p)
    assert NAMED[name].between(none, none, -np.inf * one) == 0


def test_energy_where_the_target_underflows():
    assert NAMED["reverse-kl"].between(np.ones(1), np.zeros(1), np.array([-2000.0])) == pytest.approx(1999)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("gap", [1e-4, 1e-9])
def test_energy_keeps_its_digits_near_the_target(name, gap):
    q, p = np.array([1 + gap, 1 - gap]), np.ones(2)
    assert NAMED[name].between(q, p, np.log(p)) == pytest.approx(CURVATURES[name] * gap**2, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("divergence", "clue"),
    [
        ("KL", "reverse-kl for"),
        ("chi_squared", "neyman for"),
        ("total variation", "no Wasserstein flow"),
        ("helinger", "Did you mean 'hellinger'"),
        ({"f": "log(r)"}, "not convex"),
        ({"f": "(r - 1)^2 - 0.01*r^3"}, "not convex"),
        ({"f": "abs(r - 1)"}, "corner"),
        ({"f": "abs(r - 2) + r^2"}, "corner"),
        ({"f": "2*r - 1"}, "straight"),
        ({"f": "sqrt(r - 0.5)"}, "finite"),
        ({"f": "x^2"}, "'x'"),
        (lambda r: r * math.log(r), "NumPy"),
        ({"alpha": 1000}, "from -50 to 50"),
        ({"alpha": 1, "f": "r^2"}, "expected a name"),
    ],
)
def test_refusals_name_the_remedy(divergence, clue):
    with pytest.raises(InputError, match=clue) as refusal:
        FDivergence(divergence, "uniform")
    assert refusal.value.key[0] == "divergence"


def test_normalize_needs_a_speed():
    assert FDivergence("jensen-shannon", "uniform", weight=3, normalize=True).scale == 12
    with pytest.raises(InputError, match="no speed"):
        FDivergence({"f": "(r - 1)^4"}, "uniform", normalize=True)
