# 2D: a stream carries a drop of dye round a post and out by the far wall.
#   dq/dt = -div(b q) + D Δq, with b the potential flow round a disc
#   wgf run obstacle.yaml --plot
domain:
  x: [-5, 6]
  y: [-3, 3]
  cells: [220, 120]
  boundary: {x: [no-flux, absorbing]}
  obstacle: "x^2 + y^2 < 1"
sde:
  drift: ["1 + (y^2 - x^2)/(x^2 + y^2)^2", "-2*x*y/(x^2 + y^2)^2"]
  diffusion: 0.05
initial: {gaussian: {mean: [-3, 0.2], cov: 0.15}}
time: {end: 10, snapshots: 21}
