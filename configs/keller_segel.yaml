# 2D: cells diffuse and attract each other. Below a mass of 8π they spread; above it they collapse.
#   dq/dt = Δq + div(q grad(W * q)), W = log(r)/2π, the Keller-Segel equation
#   wgf run keller_segel.yaml --plot
# To see the blow-up: wgf run keller_segel.yaml --set mass=12*pi -o outputs/collapse.h5
domain: {x: [-5, 5], y: [-5, 5], cells: 192}
energy: {entropy: 1, interaction: "log(r)/(2*pi)"}
initial:
  mixture:
    - {gaussian: {mean: [-1.1, 0], cov: 0.3}}
    - {gaussian: {mean: [1.1, 0.4], cov: 0.3}}
mass: 7*pi
time: {end: 1.5, snapshots: 16}
