"""The JSON Schema and the reader of experiments agree."""

import json

import pytest
from click.testing import CliRunner
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

import wgf
from wgf.frontend import examples, experiment
from wgf.frontend.cli import main
from wgf.results.storage import as_yaml

SCHEMA = wgf.schema()
VALIDATOR = Draft7Validator(SCHEMA)
BASE = "{domain: {x: [0, 1], y: [0, 1], cells: 8}, energy: {target: uniform}, initial: 1 + x, time: {end: 1}}"

ACCEPTED = """
parameters: {a: 3, b: 2*a}
parameters:
tables: {U: table.csv}
domain: {x: [-pi, pi], cells: 2^5}
domain: {x: [0, 1], y: null, cells: 16.0, obstacle: null}
domain: {x: [0, 1], y: [0, 2], cells: [5, "7"], boundary: periodic, obstacle: x^2 + y^2 < 1}
domain: {x: [0, 1], cells: 8, boundary: [absorbing, No_Flux]}
domain: {x: [0, 1], y: [0, 1], cells: 8, boundary: {X: [absorbing, no flux], y: periodic}}
energy: {divergence: Reverse KL, target: exp(-x^2), weight: 1/2, normalize: true}
energy: {divergence: " jensen__shannon", target: 1, normalize: yes}
energy: {divergence: {alpha: 1.5}, target: {potential: x}, normalize: 0}
energy: {divergence: {f: r*log(r), alpha: null}, target: {density: Uniform}}
energy: {entropy: 1, power: {m: 2, weight: 1/2}, potential: x*t, interaction: r^2}
energy: {entropy: 1, target: null, power: null}
{energy: null, sde: {drift: [-x, 1], diffusion: [1, 1 + y], convention: Ito}}
{energy: null, sde: {drift: [0, 0], diffusion: 0.5, convention: null}}
initial: {gaussian: {mean: [0, 1/2], cov: 0.1}}
initial: {gaussian: {mean: [0, 0], cov: [[1, 0.1], [0.1, 1/2]]}, point: null}
initial: {mixture: [{weight: 0.3, density: uniform}, {weight: 7/10, mixture: [{point: [0.5, 0.5]}]}]}
initial: {file: table.csv}
initial: {samples: table.csv}
time: {end: 2*pi, snapshots: 21}
time: {snapshots: [0.1, 1/2]}
time: [0.1, 1]
time: Steady
mass: As Given
mass: 8*pi
mobility: 1 + x
geometry: Fisher_Rao
geometry: {wasserstein: 1, fisher_rao: 1/2}
solver:
solver: {tolerance: 1e-6}
solver: {method: Finite Volume, tolerance: 1/1000}
solver: {method: spectral, modes: [16, 32], tolerance: 1e-6}
solver: {method: JKO, step: 0.25, order: 2, tolerance: 1e-5}
solver: {method: particles, sampler: Probability Flow, count: 1e4, step: null, seed: 3}
"""

REFUSED = """
intial: uniform
parameters: [3]
parameters: {a: [3]}
tables: {U: 3}
domain: {x: [0, 1], cell: 8}
domain: {x: [0, 1]}
domain: {x: 1, cells: 8}
domain: {x: [0, 1, 2], cells: 8}
domain: {x: [0, 1], cells: 8.5}
domain: {x: [0, 1], cells: 3}
domain: {x: [0, 1], cells: true}
domain: {x: [0, 1], cells: 8, boundary: periodical}
domain: {x: [0, 1], cells: 8, boundary: null}
domain: {x: [0, 1], cells: 8, boundary: {z: periodic}}
domain: {x: [0, 1], cells: 8, boundary: {x: [absorbing]}}
energy:
energy: {}
energy: {divergence: hellinger}
energy: {divergence: kl, target: uniform}
energy: {divergence: {alpha: 1, f: r}, target: uniform}
energy: {target: uniform, normalise: true}
energy: {target: uniform, normalize: maybe}
energy: {power: 2}
energy: {potential: [x, y]}
sde: {drift: [0, 0], diffusion: 1}
{energy: null, sde: {drift: [0, 0]}}
{energy: null, sde: {drift: [0, 0], diffusion: 1, convention: itoh}}
initial:
initial: {}
initial: [1, 2]
initial: {gausian: {mean: [0, 0], cov: 1}}
initial: {gaussian: {mean: [0, 0], variance: 1}}
initial: {point: [0, 0], density: x}
initial: {mixture: [{weight: 1}]}
initial: {mixture: [{wieght: 1, density: x}]}
initial: {file: 3}
time: 5
time: stedy
time: {snapshots: 5}
time: {end: [1]}
mass: [1]
geometry: euclidean
geometry: {wasserstein: 1, fisher: 1}
solver: jko
solver: {method: fem}
solver: {step: 0.1}
solver: {method: spectral, count: 10}
solver: {method: jko, order: 1.5}
solver: {method: particles, sampler: gibbs}
"""


def load(text):
    return YAML(typ="safe", pure=True).load(text)


def faults(data):
    return [error.message for error in VALIDATOR.iter_errors(data)]


@pytest.fixture(autouse=True)
def beside_a_table(tmp_path, monkeypatch):
    (tmp_path / "table.csv").write_text("0,1\n0.5,2\n1,1\n")
    monkeypatch.chdir(tmp_path)


def test_the_command_prints_a_valid_schema():
    Draft7Validator.check_schema(SCHEMA)
    assert json.loads(CliRunner().invoke(main, ["schema"]).output) == SCHEMA


@pytest.mark.parametrize("path", examples.paths(), ids=lambda path: path.stem)
def test_a_shipped_experiment_is_valid(path):
    assert faults(load(path)) == []


@pytest.mark.parametrize("change", ACCEPTED.strip().splitlines())
def test_what_wgf_accepts_is_valid_and_so_is_its_record(change):
    data = load(BASE) | load(change)
    assert faults(data) == faults(load(as_yaml(experiment.read(data).config))) == []


@pytest.mark.parametrize("change", REFUSED.strip().splitlines())
def test_what_wgf_refuses_for_its_form_is_flagged(change):
    data = load(BASE) | load(change)
    with pytest.raises(wgf.InputError):
        experiment.read(data)
    assert faults(data)


def test_every_key_is_explained_and_names_are_offered():
    sections = [SCHEMA, *SCHEMA["definitions"].values()]
    assert [name for part in sections for name, key in part["properties"].items() if not key.get("description")] == []
    assert '"enum": ["reverse-kl", "forward-kl", ' in json.dumps(SCHEMA["definitions"]["EnergySection"])
