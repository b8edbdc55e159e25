# 2D: the Hellinger flow in a channel, periodic along x and walled in y, to eight digits.
#   dq/dt = div(p grad sqrt(q/p)), by Fourier series in x and Chebyshev series in y
#   wgf run spectral.yaml --plot
domain:
  x: [0, 2*pi]
  y: [-1, 1]
  cells: [192, 64]  # only the grid of the result; the solver chooses its own modes
  boundary: {x: periodic}
energy:
  divergence: hellinger
  target: {potential: "3*(y - sin(x)/2)^2 - cos(2*x)/2"}
initial: "exp(2*cos(x - 2) - y^2)"
time: {end: 6, snapshots: 13}
solver: {method: spectral}
