# 1D: four large JKO steps carry a Gaussian to two modes, each the minimiser of W2(q, q_last)^2/(2 step) + KL(q||p).
#   dq/dt = div(p grad(q/p)), the Fokker-Planck equation, is their limit as the step shrinks
#   wgf run jko.yaml --plot
domain: {x: [-6, 6], cells: 600}
energy:
  divergence: reverse-kl
  target:
    mixture:
      - {weight: 0.5, gaussian: {mean: -1.5, cov: 0.6}}
      - {weight: 0.5, gaussian: {mean: 1, cov: 0.4}}
initial: {gaussian: {mean: -4, cov: 0.1}}
time: {end: 6, snapshots: 5}
solver: {method: jko, step: 1.5}  # for the flow itself, try --set 'solver={method: finite-volume}'
