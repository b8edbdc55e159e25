# 1D: a Fisher-Rao part carries mass over a barrier that stalls the Wasserstein flow.
#   dq/dt = div(q grad log(q/p)) - q (log(q/p) - its mean)
#   wgf run barrier.yaml --plot
# To see the stall: wgf run barrier.yaml --set geometry=wasserstein -o outputs/stalled.h5 --plot
domain: {x: [-2, 2], cells: 400}
energy: {target: {potential: "16*(x^2 - 1)^2"}}
initial: {gaussian: {mean: -1, cov: 0.02}}
geometry: {wasserstein: 1, fisher-rao: 1}
time: {end: 8, snapshots: 33}
