# 2D: gas spreads through a porous medium behind a sharp front, and settles in a bowl.
#   dq/dt = Δ(q^2) + div(q grad V)
#   wgf run porous_medium.yaml --plot
domain: {x: [-2.5, 2.5], y: [-2.5, 2.5], cells: 160}
energy:
  power: {m: 2}
  potential: "(x^2 + y^2)/2"
initial: "max(0.3 - (abs(x) - 1)^2 - (y - x/2)^2, 0)"  # two heaps
mass: 1  # `as-given` would keep the integral of the formula
time: {end: 2, snapshots: 21}
