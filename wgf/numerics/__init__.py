"""Numerical kernels that the methods share."""
