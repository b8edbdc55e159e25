# 1D: a Gaussian splits into two modes under the Hellinger distance.
#   dq/dt = div(p grad sqrt(q/p))
#   wgf run bimodal.yaml --plot
domain: {x: [-6, 6], cells: 600}
energy:
  divergence: hellinger  # try --set energy.divergence=forward-kl, jeffreys, jensen-shannon, pearson or neyman
  target:
    mixture:
      - {weight: 0.4, gaussian: {mean: -2, cov: 0.4}}
      - {weight: 0.6, gaussian: {mean: 1.5, cov: 0.6}}
initial: {gaussian: {mean: -1, cov: 0.25}}
time: {end: 54, snapshots: 37}
