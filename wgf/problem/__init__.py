"""What is to be solved: grids, formulas, densities and energies."""
