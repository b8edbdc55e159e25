# 1D: a drift-diffusion model of a decision. Evidence builds up until it meets one of two thresholds.
#   dq/dt = -div(b q) + D Δq, with q = 0 at both walls
#   wgf run first_passage.yaml --plot
domain: {x: [-1, 1], cells: 400, boundary: absorbing}
sde: {drift: 0.8, diffusion: 0.5}  # dX = b dt + √(2D) dW
initial: {point: 0}
time: {end: 3, snapshots: 31}
