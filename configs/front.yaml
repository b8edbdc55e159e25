# 1D: Pearson's divergence spreads a bump behind sharp fronts, as in a porous medium.
#   dq/dt = div(p grad (q/p)^2), which for a uniform p is the porous-medium equation
#   wgf run front.yaml --plot
domain: {x: [-4, 4], cells: 800}
energy: {divergence: pearson, target: uniform}
initial: "max(1 - x^2, 0)"  # Barenblatt's profile, which keeps its shape until it meets the walls
time: [0.02, 0.06, 0.15, 0.3, 0.6, 1]
