"""Seeded experiments that mix terms, walls, obstacles and geometries."""

import numpy as np

from wgf.problem.divergences import NAMED

KERNELS = ["r^2/2", "-exp(-r^2)", "r^2/2 - log(r)", "exp(-r) - 0.5*exp(-r/2)", "-(r < 1)", "r^4/4 - r^2/2", "-cos(x)"]
ABSORBED = ["reverse-kl", "hellinger", "jensen-shannon", "pearson"]


def random_equation(seed):
    random = np.random.default_rng(seed)
    names = "xy"[: 1 + (random.random() < 0.4)]

    def maybe(chance):
        return random.random() < chance

    def size(low, high):
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    def pick(choices):
        return choices[random.integers(len(choices))]

    def gaussian():
        return {"gaussian": {"mean": random.uniform(-1.5, 1.5, len(names)).tolist(), "cov": size(0.05, 2)}}

    def well():
        return " + ".join(f"{size(0.05, 1):.3f}*{pick([f'{x}^2', f'({x}^2 - 1)^2/2', f'sin(2*{x})'])}" for x in names)

    walls = ["no-flux"] * 4 + ["periodic", ["absorbing", "no-flux"]]
    domain = {x: [-size(2, 4), size(2, 4)] for x in names}
    domain["cells"] = [int(size(20, 300 if len(names) == 1 else 60)) for _ in names]
    domain["boundary"] = {x: pick(walls) for x in names}
    absorbing = any(isinstance(wall, list) for wall in domain["boundary"].values())
    if maybe(0.2):
        domain["obstacle"] = pick(["abs(x - 1.5) < 0.25", f"(x - 1.5)^2 + ({names[-1]} - 1.5)^2 < 0.3"])
    start = pick([gaussian(), gaussian(), "uniform", "abs(x) < 0.7", {"point": [0.1] * len(names)}])
    experiment = {
        "domain": domain,
        "initial": start,
        "mass": size(0.3, 3),
        "time": {"end": size(0.01, 100), "snapshots": 4},
    }
    if maybe(0.25):
        drift = [
            f"{pick(['-' + x, f'{x} - {x}^3', '1'])} + {random.normal():.3f}*sin({names[0] + ' + ' + names[-1]})"
            for x in names
        ]
        drift[0] += pick(["", "", " + (t > 0.005)", " + exp(-t)"])
        diffusion = [pick([size(0.003, 1), size(0.003, 1), f"0.1 + 0.1*{x}^2", 0]) for x in names]
        return experiment | {"sde": {"drift": drift, "diffusion": diffusion, "convention": pick(["ito", "fick"])}}

    energy = {}
    while not energy:
        if maybe(0.35):
            energy |= {"divergence": pick(ABSORBED if absorbing else list(NAMED)), "target": gaussian()}
        if maybe(0.4):
            energy["entropy"] = size(0.003, 1)
        if maybe(0.4):
            energy["power"] = {"m": pick([0.5, 0.8, 1.5, 2, 3]), "weight": size(0.02, 1)}
        if maybe(0.5):
            energy["potential"] = well()
        if maybe(0.4):
            energy["interaction"] = pick(KERNELS)
    if maybe(0.2):
        experiment["mobility"] = "1.5 + sin(x)"
    if maybe(0.2):
        experiment["geometry"] = {
            "wasserstein": size(0.1, 1) if absorbing or maybe(0.6) else 0,
            "fisher-rao": size(0.1, 2),
        }
    return experiment | {"energy": energy}
