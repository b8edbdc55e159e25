"""The ways to follow a flow, by the name that an experiment file gives them."""

from wgf.methods.base import Method
from wgf.methods.finite_volume import FiniteVolume
from wgf.methods.jko import JKO
from wgf.methods.particles import Particles
from wgf.methods.spectral import Spectral

METHODS: dict[str, type[Method]] = {method.name: method for method in (FiniteVolume, Spectral, JKO, Particles)}
