"""The flux through a face, and its derivatives, from the pushes that act on it.

The pushes are the drift, the linear diffusion and each nonlinear diffusion. Those that oppose the net push are set
off against the others first. What is left of a nonlinear diffusion then moves mass by its own pressure, and the rest
by Scharfetter and Gummel's rates. So the flux is monotone, never leaves an empty cell, and has the sign of the fall in
δF/δq: it dissipates the energy, and rests in equilibrium.
"""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.problem.discrete.faces import Indices
from wgf.problem.divergences import TINY

ONE_WAY = 600  # the cell Péclet number from which no mass goes back; so little would only make slow, subnormal products


def rates(diffusion: Array, drift: Array) -> Array:
    """The rates up and down through faces, from D/h² and v/h, and the weight of the low cell in d flux/d drift."""
    with np.errstate(all="ignore"):
        speed = np.abs(drift)
        peclet = np.fmin(np.fmax(speed / diffusion, 1e-100), ONE_WAY)
        return _rates(diffusion, drift, peclet, np.expm1(peclet))


@kernel
def _rates(diffusion: Array, drift: Array, peclet: Array, grown: Array) -> Array:
    rates = np.empty((3, len(drift)))
    for k in range(len(drift)):
        against = peclet[k] / grown[k] if peclet[k] < ONE_WAY else 0.0
        downwind = 0.5 if peclet[k] < 1e-4 else against * (against + peclet[k] - 1) / peclet[k]
        rates[0, k] = diffusion[k] * against + max(drift[k], 0.0)
        rates[1, k] = diffusion[k] * against + max(-drift[k], 0.0)
        rates[2, k] = 1 - downwind if drift[k] > 0 else downwind
    return rates


@kernel
def carry(cells: Indices, q: Array, rates: Array, diffusion: Array, drift: Array, out: Array, bends: Array) -> bool:
    """Set `out` to the flux of drift and linear diffusion, and its derivatives in q low, -q high and the drift.

    Above a cell Péclet number of 2 the rates smear like upwinding. Van Leer's slope takes that excess back, and
    `bends` is set to the derivatives of this correction in the three differences along the line.
    Returns whether there was any.
    """
    limited = False
    for k in range(len(drift)):
        low, high, up, down = q[cells[1, k]], q[cells[2, k]], rates[0, k], rates[1, k]
        flux, share, factor = up * low - down * high, rates[2, k] * low + (1 - rates[2, k]) * high, 1.0
        bends[0, k] = bends[1, k] = bends[2, k] = 0
        if abs(drift[k]) > 2 * diffusion[k]:
            rising = drift[k] > 0
            source, own = (low, high - low) if rising else (high, low - high)
            behind = source - q[cells[0 if rising else 3, k]]
            if (own > 0 and behind > 0) or (own < 0 and behind < 0):
                part, excess, limited = own / (own + behind), 1 - 2 * diffusion[k] / abs(drift[k]), True
                lift = part * behind / source  # of the face's value over the source's, from -1 to 1
                speed = excess * max((flux if rising else -flux) / source, -abs(drift[k]))
                bends[0 if rising else 2, k], bends[1, k] = speed * part**2, speed * (1 - part) ** 2
                factor = 1 + excess * lift
                up, down = factor * up - rising * speed * lift, factor * down - (not rising) * speed * lift
        out[0, k], out[1, k], out[2, k], out[3, k] = factor * flux, max(up, 0.0), max(down, 0.0), factor * share
    return limited


@kernel
def set_off(cells: Indices, weight: Array, drift: Array, rates: Array, states: Array, out: Array, left: Array) -> None:
    """Set `out` to what the nonlinear diffusions carry themselves, as in `carry`, and `left` to what they leave to it.

    That is a drift; its derivatives in q low, -q high and the true drift; and 0 if `carry` has nothing to add.
    `states[j]` holds a diffusion's pressure, the slope of that, its part of δF/δq, and the slope of that. The linear
    one comes first, and has only the last two.
    """
    for k in range(len(drift)):
        low, high = cells[1, k], cells[2, k]
        linear = weight[k] * (states[0, 2, low] - states[0, 2, high])
        net = drift[k] + linear
        for j in range(1, len(states)):
            net += weight[k] * (states[j, 2, low] - states[j, 2, high])
        way, rest = 1.0 if net >= 0 else -1.0, drift[k]
        won = flux = up = down = winning_up = winning_down = losing_up = losing_down = 0.0
        for j in range(1, len(states)):
            push = weight[k] * (states[j, 2, low] - states[j, 2, high])
            if push * way >= 0:
                won += push * way
                flux += rates[j - 1, 0, k] * states[j, 0, low] - rates[j - 1, 1, k] * states[j, 0, high]
                up, down = up + rates[j - 1, 0, k] * states[j, 1, low], down + rates[j - 1, 1, k] * states[j, 1, high]
                winning_up, winning_down = winning_up + states[j, 3, low], winning_down + states[j, 3, high]
            else:
                rest += push
                losing_up, losing_down = losing_up + states[j, 3, low], losing_down + states[j, 3, high]
        opposed = max(-way * rest - min(way * linear, 0.0), 0.0)
        if opposed > won:  # the linear diffusion wins alone
            spent, mobility, passed, carried = 1.0, 0.0, 1.0, 1.0
        elif opposed > 0:
            spent, mobility, passed, carried = opposed / won, max(way * flux / won, 0.0), 0.0, 1.0
            if way * linear < 0:
                losing_up, losing_down, carried = losing_up + states[0, 3, low], losing_down + states[0, 3, high], 0.0
        else:
            spent, mobility, passed, carried = 0.0, 0.0, 1.0, 1.0
        up_slope = weight[k] * (losing_up + spent * winning_up)
        down_slope = weight[k] * (losing_down + spent * winning_down)
        out[0, k], out[3, k] = (1 - spent) * flux, mobility
        out[1, k], out[2, k] = (1 - spent) * up + mobility * up_slope, (1 - spent) * down + mobility * down_slope
        left[0, k], left[3, k], left[4, k] = passed * (rest + way * spent * won), passed, carried
        left[1, k], left[2, k] = passed * up_slope, passed * down_slope


@kernel
def join(own: Array, left: Array, out: Array) -> None:
    """Add to `out`, which `carry` has set, what `set_off` has found."""
    for k in range(out.shape[1]):
        carried, mobility = left[4, k], out[3, k]
        out[0, k] = own[0, k] + carried * out[0, k]
        out[1, k] = own[1, k] + carried * out[1, k] + mobility * left[1, k]
        out[2, k] = own[2, k] + carried * out[2, k] + mobility * left[2, k]
        out[3, k] = own[3, k] + mobility * left[3, k]


@kernel
def bent(cells: Indices, bends: Array, change: Array, flux: Array) -> None:
    """Add to `flux` what a small `change` of the cells does to the limited correction."""
    for k in range(len(flux)):
        for side in range(3):
            flux[k] += bends[side, k] * (change[cells[side + 1, k]] - change[cells[side, k]])


@kernel
def action(cells: Indices, q: Array, least: float, flux: Array, weight: Array) -> float:
    """Σ flux²/(weight q), with q the mean of a face's two cells but at least `least`."""
    total = 0.0
    for k in range(len(flux)):
        total += flux[k] / max((q[cells[1, k]] + q[cells[2, k]]) / 2, least) * flux[k] / (weight[k] + TINY)
    return total


@kernel
def drifting(cells: Indices, q: Array, up: Array, down: Array, bends: Array) -> float:
    """The share that lies below limited faces which mass crosses nearly all one way."""
    total = 0.0
    for k in range(len(up)):
        if bends[1, k] and min(up[k], down[k]) < 0.3 * max(up[k], down[k]):
            total += q[min(cells[1, k], len(q) - 1)]
    return total
