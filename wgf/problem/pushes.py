"""The flux through a face, and its derivatives, from the pushes that act on it.

Drift with linear diffusion is one push, and each nonlinear diffusion another. Each has its own Scharfetter-Gummel
flux. Where they oppose each other, the net push moves mass with the mean mobility of those that win. So the flux is
monotone, never leaves an empty cell, and has the sign of the fall in δF/δq: it dissipates, and rests in equilibrium.
"""

import numpy as np

from wgf.numerics.jit import inline, kernel
from wgf.problem.arrays import Array
from wgf.problem.faces import Indices


def rates(diffusion: Array, drift: Array) -> Array:
    """The rates up and down through faces, from D/h² and v/h, and the weight of the low cell in d flux/d drift."""
    with np.errstate(all="ignore"):
        speed = np.abs(drift)
        peclet = np.fmin(np.fmax(speed / diffusion, 1e-100), 700)
        return _rates(diffusion, drift, peclet, np.expm1(peclet))


@kernel
def _rates(diffusion: Array, drift: Array, peclet: Array, grown: Array) -> Array:
    rates = np.empty((3, len(drift)))
    for k in range(len(drift)):
        against = peclet[k] / grown[k]
        downwind = 0.5 if peclet[k] < 1e-4 else against * (against + peclet[k] - 1) / peclet[k]
        rates[0, k] = diffusion[k] * against + max(drift[k], 0.0)
        rates[1, k] = diffusion[k] * against + max(-drift[k], 0.0)
        rates[2, k] = 1 - downwind if drift[k] > 0 else downwind
    return rates


@kernel
def carry(cells: Indices, q: Array, rates: Array, diffusion: Array, drift: Array, out: Array, bends: Array) -> bool:
    """Set `out` to the linear push's flux and its derivatives in q low, -q high and the drift. Was any limited?

    Above a cell Péclet number of 2 the rates smear like upwinding. Van Leer's slope takes that excess back, and
    `bends` is set to the derivatives of this correction in the three differences along the line.
    """
    limited = False
    for k in range(len(drift)):
        low, high = q[cells[1, k]], q[cells[2, k]]
        flux, share = rates[0, k] * low - rates[1, k] * high, rates[2, k] * low + (1 - rates[2, k]) * high
        bends[0, k] = bends[1, k] = bends[2, k] = 0
        if abs(drift[k]) > 2 * diffusion[k]:
            rising = drift[k] > 0
            source, own = (low, high - low) if rising else (high, low - high)
            behind = source - q[cells[0 if rising else 3, k]]
            if (own > 0 and behind > 0) or (own < 0 and behind < 0):
                part, excess = own / (own + behind), 1 - 2 * diffusion[k] / abs(drift[k])
                speed = excess * flux / source if abs(flux) <= abs(drift[k]) * source else 0.0
                bends[0 if rising else 2, k], bends[1, k] = abs(speed) * part**2, abs(speed) * (1 - part) ** 2
                flux, share, limited = flux + speed * part * behind, share + excess * part * behind, True
        out[0, k], out[1, k], out[2, k], out[3, k] = flux, rates[0, k], rates[1, k], share
    return limited


@inline
def _own(rates: Array, state: Array, k: int, low: int, high: int) -> tuple[float, float, float]:
    """A nonlinear push's flux and its two derivatives."""
    flux = rates[0, k] * state[0, low] - rates[1, k] * state[0, high]
    return flux, rates[0, k] * state[1, low], rates[1, k] * state[1, high]


@kernel
def combine(cells: Indices, weight: Array, drift: Array, rates: Array, states: Array, out: Array, bends: Array) -> None:
    """Join the nonlinear pushes to the linear one in `out`.

    `states[j]` holds a push's pressure, the slope of that, its part of δF/δq, and the slope of that. The linear
    push comes first, and has only the last two.
    """
    pushes = np.empty(len(states))
    for k in range(len(drift)):
        low, high = cells[1, k], cells[2, k]
        net = 0.0
        for j in range(len(states)):
            pushes[j] = weight[k] * (states[j, 2, low] - states[j, 2, high]) + (drift[k] if j == 0 else 0.0)
            net += pushes[j]
        way = 1.0 if net >= 0 else -1.0
        won = flux = up = down = winning_up = winning_down = losing_up = losing_down = 0.0
        for j in range(len(states)):
            if pushes[j] * way >= 0:
                own = _own(rates[j - 1], states[j], k, low, high) if j else (out[0, k], out[1, k], out[2, k])
                won, flux, up, down = won + pushes[j], flux + own[0], up + own[1], down + own[2]
                winning_up, winning_down = winning_up + states[j, 3, low], winning_down + states[j, 3, high]
            else:
                losing_up, losing_down = losing_up + states[j, 3, low], losing_down + states[j, 3, high]
        kept, mobility = (min(net / won, 1.0), max(flux / won, 0.0)) if won else (1.0, 0.0)
        out[0, k] = kept * flux
        out[1, k] = kept * up + mobility * weight[k] * (losing_up + (1 - kept) * winning_up)
        out[2, k] = kept * down + mobility * weight[k] * (losing_down + (1 - kept) * winning_down)
        part = kept if pushes[0] * way >= 0 else 0.0
        out[3, k] = part * out[3, k] + (1 - part) * mobility
        for side in range(3):
            bends[side, k] *= part


@kernel
def bent(cells: Indices, bends: Array, change: Array, flux: Array) -> None:
    """Add to `flux` what a small `change` of the cells does to the limited correction."""
    for k in range(len(flux)):
        for side in range(3):
            flux[k] += bends[side, k] * (change[cells[side + 1, k]] - change[cells[side, k]])
