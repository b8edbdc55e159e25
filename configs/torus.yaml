# 2D: forward KL on a torus, which fills empty places at once and melts a bump from its rim.
#   dq/dt = div(p grad log(q/p))
#   wgf run torus.yaml --plot
domain:
  x: [0, 2*pi]
  y: [0, 2*pi]
  cells: 128
  boundary: periodic
energy:
  divergence: forward-kl
  target: "exp(cos(2*x) + sin(x + y) + cos(y))"
initial: "exp(3*cos(x - 2) + 3*cos(y - 3))"
time: {end: 13.5, snapshots: 28}
