"""Laguerre cells against brute force, and their masses' derivative against differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wgf.transport.laplacian import Laplacian
from wgf.transport.partition import Lattice, Partition, within_reach
from wgf.transport.source import Source

SEEDS, FLAGS = st.integers(0, 999), st.tuples(st.booleans(), st.booleans())


def brute_force(lattice, potential, samples=80):
    """The area that each site owns."""
    costs = []
    for size, price, wraps in zip(lattice.shape, lattice.prices, lattice.periodic, strict=True):
        apart = np.abs((np.arange(size * samples)[:, None] + 0.5) / samples - 0.5 - np.arange(size))
        costs.append(price * (np.minimum(apart, size - apart) if wraps else apart) ** 2)
    total = costs[0][:, None, :, None] + costs[1][None, :, None, :] + potential
    return np.bincount(total.reshape(-1, potential.size).argmin(1), minlength=potential.size) / samples**2


@given(SEEDS, FLAGS, st.sampled_from([0.3, 3, 100]))
def test_cells_are_those_of_brute_force(seed, periodic, roughness):
    rng, lattice = np.random.default_rng(seed), Lattice((5, 6), (1.0, 0.7), periodic)
    potential = np.where(rng.random((5, 6)) < 0.1, np.inf, roughness * rng.normal(size=(5, 6)))
    areas = Partition(lattice, Source(np.ones((5, 6)), periodic), potential).masses.ravel()
    assert areas == pytest.approx(brute_force(lattice, potential), abs=0.04, rel=0.02)


@given(SEEDS, FLAGS)
def test_ties_lose_no_mass(seed, periodic):
    rng = np.random.default_rng(seed)
    masses, lattice = rng.random((9, 8)) * (rng.random((9, 8)) < 0.7), Lattice((9, 8), (1.0, 1.0), periodic)
    taken = Partition(lattice, Source(masses, periodic), rng.integers(0, 3, (9, 8)).astype(float)).masses
    assert taken.sum() == pytest.approx(masses.sum(), rel=1e-13) and taken.min() > -1e-13


def test_a_level_potential_moves_nothing():
    masses = np.random.default_rng(0).random((7, 5))
    taken = Partition(Lattice((7, 5), (1.0, 3.0), (True, False)), Source(masses, (True, False)), 0 * masses).masses
    assert taken == pytest.approx(masses, rel=1e-12)


@given(SEEDS, FLAGS)
def test_newtons_matrix_is_the_derivative_of_the_masses(seed, periodic):
    rng, lattice = np.random.default_rng(seed), Lattice((7, 6), (1.0, 0.7), periodic)
    source, potential, rhs = Source(1 + rng.random((7, 6)), periodic), *0.1 * rng.normal(size=(2, 7, 6))
    here = Partition(lattice, source, potential)
    change = Laplacian(here, np.zeros((7, 6))).solver(np.ones((7, 6)), 1e-9)(rhs)
    gained = (Partition(lattice, source, potential + 1e-7 * change).masses - here.masses) / 1e-7
    assert change - gained == pytest.approx(rhs, abs=1e-5)


@given(SEEDS, st.booleans())
def test_lowering_brings_every_site_of_a_line_into_reach_and_takes_no_mass(seed, wraps):
    rng, lattice = np.random.default_rng(seed), Lattice((1, 30), (1.0, 1.0), (False, wraps))
    source, potential = (
        Source(np.abs(np.arange(30.0)[None] % 15 - 7).clip(3) - 3, (False, wraps)),
        9 * rng.random((1, 30)),
    )
    before, after = (
        Partition(lattice, source, each).masses for each in (potential, within_reach(lattice, source, potential))
    )
    assert after == pytest.approx(before, abs=1e-4) and (after > 0).sum() > (before > 0).sum()
