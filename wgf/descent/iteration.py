"""Descent step by step, and in continuous time."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate, linalg, optimize

from wgf.descent.directions import project, tangent
from wgf.descent.norms import Array, PNorm, as_norm, finite_array
from wgf.descent.objective import Function, Objective
from wgf.errors import InputError, SolverError

Schedule = float | Sequence[float] | Callable[[int], float]


def minimize(
    f: Function,
    x0: ArrayLike,
    args: tuple[Any, ...] = (),
    jac: Function | bool | None = None,
    *,
    step: Schedule = 0.01,
    maxiter: int = 1000,
    tol: float | None = None,
    norm: float | str | None = None,
    sphere: bool = False,
    proximal: bool = False,
    fisher: ArrayLike | Function | None = None,
    callback: Function | None = None,
    hess: object = None,
    hessp: object = None,
    bounds: object = None,
    constraints: object = (),
) -> optimize.OptimizeResult:
    """Descend f from x0: by default x ← x - α grad f. The result's `path` holds every iterate.

    `norm` steps along `direction` instead, and `sphere` keeps x on that norm's unit sphere. `proximal` takes the
    implicit step, and `fisher`, a matrix or a function of x, the natural gradient. `step` is α, a list of them or a
    function of the iteration. `jac` is called once an iteration, so it may be stochastic; without it f is
    differenced. With `tol`, the descent stops once a step moves no coordinate by more than that.

    It also serves as the `method` of `scipy.optimize.minimize`, with these as its `options`. Hessians are not used.
    """
    if bounds is not None or constraints:
        raise InputError("bounds and constraints are not supported; the one constraint is sphere=True")
    if np.ndim(sphere):
        raise InputError("expected True or False; the point on the sphere is x0", "sphere")
    if tol is not None and not (isinstance(tol, Real) and float(tol) >= 0):
        raise InputError(f"expected a number from 0 up, got {tol!r}", "tol")
    if proximal + (fisher is not None) + (sphere or norm is not None) > 1:
        raise InputError("choose one of `proximal`, `fisher`, and `norm` or `sphere`: each sets its own metric")
    if not isinstance(maxiter, Integral) or maxiter < 0:
        raise InputError(f"expected a whole number from 0 up, got {maxiter!r}", "maxiter")
    objective, x = Objective(f, jac, args), finite_array(x0, "x0")
    measure = PNorm(2) if norm is None else as_norm(norm, x.shape)
    if sphere and not x.any():
        raise InputError("0 cannot be scaled onto the sphere; start anywhere else", "x0")

    def advance(x: Array, length: float) -> Array:
        if proximal:
            return objective.proximal(x, length)
        g = objective.gradient(x)
        if fisher is not None:
            return x - length * _natural(fisher(x, *objective.args) if callable(fisher) else fisher, g)
        if norm is None:
            return x - length * (project(g, x) if sphere else g)
        return x + length * (tangent(g, measure, x) if sphere else -measure.ascent(g))

    path = [x / measure(x) if sphere else x]
    status, message = (0, "took every step") if tol is None else (1, "ran out of steps before meeting `tol`")
    for length in _lengths(step, maxiter):
        x = advance(path[-1], length)
        if not np.abs(x).max() < 1e100:
            status, message = 2, "the iterates diverge; take shorter steps"
            break
        path.append(x / measure(x) if sphere else x)
        if callback and _stopped_by(callback, path[-1].copy(), objective):
            status, message = 99, "`callback` raised StopIteration"
            break
        if tol is not None and np.abs(path[-1] - path[-2]).max() <= tol:
            status, message = 0, "the last step was within `tol`"
            break
    outcome = {"success": not status, "status": status, "message": message, "nit": len(path) - 1}
    return optimize.OptimizeResult(x=path[-1], fun=objective.value(path[-1]), path=np.array(path), **outcome)


def _stopped_by(callback: Function, x: Array, objective: Objective) -> bool:
    """Call it by either of SciPy's conventions."""
    try:
        if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
            callback(intermediate_result=optimize.OptimizeResult(x=x, fun=objective.value(x)))
        else:
            callback(x)
    except StopIteration:
        return True
    return False


def _lengths(step: Schedule, count: int) -> Iterator[float]:
    listed = not callable(step) and np.ndim(step) > 0
    for k in range(min(count, np.size(step)) if listed else count):  # type: ignore[arg-type]
        length = step(k) if callable(step) else np.asarray(step)[k] if listed else step
        if not isinstance(length, Real) or not 0 <= float(length) < np.inf:
            raise InputError(f"expected a finite number from 0 up, got {length!r} at iteration {k}", "step")
        yield float(length)


def _natural(fisher: ArrayLike, g: Array) -> Array:
    matrix = finite_array(np.atleast_2d(fisher), "fisher", (g.size, g.size))
    if not linalg.issymmetric(matrix, atol=1e-6 * np.abs(matrix).max()):
        raise InputError("the matrix must be symmetric; give all of it, not one triangle", "fisher")
    try:
        factors = linalg.cho_factor(matrix)
    except linalg.LinAlgError:
        raise InputError(
            "the matrix must be positive definite; add a small multiple of the identity", "fisher"
        ) from None
    return linalg.cho_solve(factors, g.ravel()).reshape(g.shape)


def gradient_flow(
    f: Function, x0: ArrayLike, times: ArrayLike, jac: Function | bool | None = None, args: tuple[Any, ...] = ()
) -> Array:
    """The trajectory of dx/dt = -grad f(x) from x0 at t = 0, with a row for each of `times`, to about 1e-8."""
    objective, x, times = Objective(f, jac, args), finite_array(x0, "x0"), finite_array(times, "times")
    if times.ndim > 1 or times[0] < 0 or not times[-1] or (np.diff(times) <= 0).any():
        raise InputError("expected times that increase from 0, such as [0, 0.5, 1]", "times")
    scale = np.abs(x).max() or 1.0

    def velocity(t: float, y: Array) -> Array:
        if not np.abs(y).max() < 1e15 * max(scale, 1):
            raise SolverError(f"the flow runs off to infinity near t = {t:.6g}; end it earlier")
        return -objective.gradient(y.reshape(x.shape)).ravel()

    solution = integrate.solve_ivp(velocity, (0, times[-1]), x.ravel(), "LSODA", times, rtol=1e-10, atol=1e-12 * scale)
    if not solution.success:
        raise SolverError(f"the flow could not be followed: {solution.message}")
    return solution.y.T.reshape(len(times), *x.shape)
