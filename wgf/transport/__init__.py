"""Optimal transport from a density to the cell centres, which the JKO step and the W2 distance share."""

from wgf.transport.distance import w2

__all__ = ["w2"]
