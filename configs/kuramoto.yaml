# 1D, periodic: noisy oscillators fall into step once their coupling K is above 2.
#   dq/dt = Δq + div(q grad(W * q)), W = -K cos(x), the Kuramoto equation
#   wgf run kuramoto.yaml --plot
parameters: {K: 4}
domain: {x: [-pi, pi], cells: 256, boundary: periodic}
energy: {entropy: 1, interaction: "-K*cos(x)"}
initial: "1 + 0.05*cos(x)"
mass: 1
time: {end: 8, snapshots: 33}
