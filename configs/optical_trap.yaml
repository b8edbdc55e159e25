# 1D, in SI units: an optical trap drags a bead through water.
#   dq/dt = div((kT grad q + q grad V)/gamma), V = k (x - v t)^2/2, Smoluchowski's equation
#   wgf run optical_trap.yaml --plot
parameters:
  kT: 4.14e-21  # J
  k: 1e-6  # the trap's stiffness, N/m
  v: 1.5e-5  # its speed, m/s
  gamma: 9.4e-9  # the drag on a bead of 1 micrometre in water, kg/s
domain: {x: [-3.5e-7, 8e-7], cells: 800}
energy: {entropy: kT, potential: "k*(x - v*t)^2/2"}
mobility: 1/gamma
initial: {point: 0}
time: {end: 4*gamma/k, snapshots: 31}
