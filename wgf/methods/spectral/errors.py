"""How a run fails, which calls for another, and how the method gives up."""

from wgf.errors import SolverError


class UnresolvedError(Exception):
    """These modes cannot hold the solution."""


class StalledError(UnresolvedError):
    """Noise in the linear solves keeps the steps far shorter than the flow would allow."""


class WallReachedError(Exception):
    """Mass has reached a wall of an axis that was taken as periodic. The arguments are the axes, if they are known."""


def refusal(cause: str, remedy: str = "") -> SolverError:
    advice = f"{remedy}, or use" if remedy else "Use"
    return SolverError(f"the spectral method cannot resolve this flow: {cause}. {advice} method: finite-volume")
