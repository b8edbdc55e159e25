"""The interaction, taken implicitly: Newton's method on the field U that must equal V + W * q.

In a fixed U the step is convex, and has one minimiser q(U). Its response is δq = -R δU, with R symmetric and
not negative. There the gradient in q of the whole objective is the lag, V + W * q - U, so the slope along any move
is known without the objective's value. Conjugate gradients in the inner product of R solve (1 + W R) δU = lag,
and show where an attraction has made the objective concave. Every move goes downhill, so the iteration ends in
a minimum and not on a saddle. A move that fails is tried again with 1/share in place of that 1, which turns it
toward the lag itself: that leads downhill even where cells are about to open or close.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wgf.methods.jko.minimiser import PATIENCE, ROUND_OFF, Guess, Minimum, Objective
from wgf.numerics.arrays import Array
from wgf.transport.laplacian import Laplacian
from wgf.transport.partition import within_reach

MOST_ITERATIONS = 400
SPELL = 20  # iterations with gentle openings, then as many without: each gets past what jams the other
MOST_GRADIENTS = 200
REDUCTION = 0.003  # of the error of a linear system
FLATTEST = 0.1  # of the curvature without the interaction: no step counts on less

Operator = Callable[[Array], Array]


def couple(objective: Objective, induced: Operator, guess: Guess | None) -> Minimum:
    """The minimum with the interaction. Its residual is that of the whole optimality condition."""

    def lag_of(at: Minimum) -> Array:
        lag = objective.confining + induced(at.shares) - at.field
        return lag - np.average(lag, weights=at.shares)

    start, tolerance = objective.source.masses, objective.tolerance
    if guess:
        now = objective.minimum(guess.field, guess)
    else:  # Without diffusion nothing moves in a level field, which is a safe start however stiff the interaction.
        now = objective.minimum(objective.confining + induced(start) if objective.local else 0 * start, None)
    lag, work, share, residual = lag_of(now), now.iterations, 1.0, np.inf
    # A good guess needs no move. But a short step may move less than the aim, and must still feel the interaction.
    if guess and (residual := now.misfit(lag)) <= min(tolerance / 100, 1e-3 * np.abs(now.shares - start).sum()):
        return replace(now, residual=residual)
    held = np.zeros(lag.shape, bool)  # back from opening, which no site is twice running
    for iteration in range(MOST_ITERATIONS):
        respond, share = _response(now), min(3 * share, 1)
        while True:
            change = share * _newton(respond, induced, lag, share)
            least = np.where(held | (iteration // SPELL % 2 == 1), -np.inf, _opening(now, change))
            new = objective.minimum(now.field + np.maximum(change, least), now.guess)
            new_lag, moved, work = lag_of(new), new.shares - now.shares, work + max(new.iterations, 1)
            # The objective's slopes at the two ends of the move. By the trapezoid rule their mean is its rise.
            before, after = float((lag * moved).sum()), float((new_lag * moved).sum())
            noise = 3 * (now.residual + new.residual) + 1e-13
            if after <= -0.7 * before or np.abs(moved).sum() < noise or share < 1e-9:
                break
            share *= min(max(before / (before - after), 0.2), 0.5) if before < 0 else 0.2
        now, lag, held = new, new_lag, change < least
        residual = now.misfit(lag)
        if residual <= (tolerance if iteration >= PATIENCE else min(tolerance / 100 + 2 * now.residual, tolerance)):
            break
    return replace(now, residual=residual, iterations=work)


def _opening(at: Minimum, change: Array) -> Array | float:
    """The change at which empty sites just get a cell.

    Newton's method cannot see them, and would hand them any mass at all. So they first open as slivers, all at once.
    Only along one axis is that change known exactly; with two, a guess at it would keep them shut.
    """
    empty = at.shares < ROUND_OFF
    if len(empty) > 1 or not empty.any() or (at.sites and not at.sites.local.degenerate):
        return -np.inf
    lattice, offers = at.partition.lattice, at.potential + change
    beaten = np.where(empty, offers.max() + 4 * lattice.dearest, offers)
    reach = within_reach(lattice, at.partition.source, beaten)
    return np.where(empty & (reach < beaten), reach - at.potential, -np.inf)


def _response(at: Minimum) -> Operator:
    """R: the Laplacian of the partition, in series with the sites' capacity if they have any."""
    laplacian = Laplacian(at.partition, np.full(at.shares.shape, 1e-15 / at.shares.size))

    def lost(change: Array) -> Array:
        return -laplacian.gains(change, np.zeros(change.shape))

    if not (sites := at.sites):
        return lost
    solve = laplacian.solver(sites.capacity, REDUCTION)

    def respond(change: Array) -> Array:
        masses = sites.capacity * solve(lost(change))
        return masses - masses.sum() * at.shares

    return respond


def _newton(respond: Operator, induced: Operator, lag: Array, share: float) -> Array:
    """The x for which x + `share` W * R x = lag, or one that leads far downhill where the objective is not convex."""
    change, direction = np.zeros(lag.shape), lag
    moved = along = respond(lag)
    size, enough = float((lag * moved).sum()), REDUCTION * np.abs(moved).sum()
    if not size > 0:
        return lag
    for _ in range(MOST_GRADIENTS):
        pushed = direction + share * induced(along)
        curvature, least = float((along * pushed).sum()), FLATTEST * float((along * direction).sum())
        if not least > 0:
            break
        length = size / (curvature if curvature > 0 else least)
        change, lag = change + length * direction, lag - length * pushed
        if curvature <= 0:
            break
        moved = respond(lag)
        size, last = float((lag * moved).sum()), size
        if np.abs(moved).sum() <= enough or not size > 0:
            break
        direction, along = lag + size / last * direction, moved + size / last * along
    return change
