"""Steepest descent in finite dimensions, where "steepest" depends on the metric. It needs only NumPy and SciPy."""

from wgf.descent.directions import direction
from wgf.descent.iteration import gradient_flow, minimize

__all__ = ["direction", "gradient_flow", "minimize"]
