# 1D, in SI units: a bead let go from one point relaxes in an optical trap.
#   dq/dt = div((kT/gamma) grad q + (k x/gamma) q), Smoluchowski's equation
#   wgf run optical_trap.yaml --plot
parameters:
  kT: 4.14e-21  # J
  k: 1e-6  # the trap's stiffness, N/m
  gamma: 9.4e-9  # the drag on a bead of 1 micrometre in water, kg/s
domain: {x: [-3.5e-7, 3.5e-7], cells: 700}
energy:
  target: {potential: "k*x^2/(2*kT)"}
  weight: kT/gamma  # the diffusion coefficient
initial: {point: 2e-7}
time: {end: 3*gamma/k, snapshots: 31}
