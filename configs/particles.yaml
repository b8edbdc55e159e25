# 2D: Langevin particles leave one point and spread round a ring. The density is their histogram.
#   dX = grad log p dt + sqrt(2) dW, whose law follows dq/dt = div(p grad(q/p)), the flow of KL(q||p)
#   wgf run particles.yaml --plot
domain: {x: [-3.5, 3.5], y: [-3.5, 3.5], cells: 64}
energy:
  divergence: reverse-kl  # any other, such as hellinger, takes the blob sampler
  target: {potential: "(x^2 + y^2 - 4)^2/4"}
initial: {point: [-0.8, 0.4]}
time: {end: 4, snapshots: [0.1, 0.5, 4]}
solver: {method: particles, count: 100000, seed: 1}  # try --set solver.sampler=mala
