"""A problem on its grid: the energy, the fluxes and the equilibrium that methods and diagnostics share."""
