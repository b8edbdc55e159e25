# 2D: mass released in one well of a bent double well leaks over the barrier into the other.
#   dq/dt = div(grad q + q grad V), the Fokker-Planck equation: the flow of KL(q||p) with p = exp(-V)/Z
#   wgf run double_well.yaml --plot
parameters: {a: 3}  # the barrier's height; try --set parameters.a=6
domain:
  x: [-2, 2]
  y: [-1.75, 2.75]
  cells: 256
energy:
  divergence: reverse-kl
  target: {potential: "a*(x^2 - 1)^2 + 2*(y - x^2/2)^2"}
initial: {gaussian: {mean: [-1, 1.5], cov: 0.04}}
time: {end: 18, snapshots: 37}
