"""The JSON Schema of the experiment file, made from the sections that validate it.

It knows keys, kinds of value and named choices. What a formula says, and whether a number makes sense, is for a run.
"""

import copy
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from wgf.frontend.experiment import schema as sections
from wgf.frontend.experiment.values import words
from wgf.methods import METHODS, FiniteVolume
from wgf.methods.particles import SAMPLERS

# The draft that editors support best.
DIALECT = "http://json-schema.org/draft-07/schema#"


def schema() -> dict[str, Any]:
    """The JSON Schema of an experiment file, with which an editor completes, explains and checks its keys."""
    models: list[Any] = [sections.ExperimentSection, *map(sections.solver_section, METHODS.values())]
    _, whole = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/definitions/{model}", schema_generator=_Generator
    )
    definitions = whole["$defs"]
    definitions["ParticlesSection"]["properties"]["sampler"]["anyOf"] = [words(SAMPLERS), {"type": "null"}]
    experiment = definitions.pop("ExperimentSection")
    experiment["properties"]["solver"] |= _solver()
    return copy.deepcopy({"$schema": DIALECT, "title": "wgf experiment", **experiment, "definitions": definitions})


def _solver() -> JsonSchemaValue:
    """The method decides which other keys there are."""
    cases = [
        {
            "if": {
                "type": "object",
                "properties": {"method": words([name])},
                "required": [] if method is FiniteVolume else ["method"],
            },
            "then": {"$ref": f"#/definitions/{sections.solver_section(method).__name__}"},
        }
        for name, method in METHODS.items()
    ]
    return {"type": ["object", "null"], "properties": {"method": words(METHODS)}, "allOf": cases}


def _given(name: str) -> JsonSchemaValue:
    return {"required": [name], "properties": {name: {"not": {"type": "null"}}}}


def _rules(section: type[sections.Section]) -> JsonSchemaValue:
    """Which keys go together."""
    match section:
        case sections.ExperimentSection:
            return {"oneOf": [_given("energy"), _given("sde")]}
        case sections.DensitySection | sections.PartSection | sections.GeneratorSection:
            return {"oneOf": [_given(name) for name in section.model_fields if name != "weight"]}
        case sections.EnergySection:
            needs = {name: ["target"] for name in ("divergence", "weight", "normalize")}
            return {"minProperties": 1, "dependencies": needs}
        case sections.TimeSection:
            listed = {"required": ["snapshots"], "properties": {"snapshots": {"type": "array"}}}
            return {"anyOf": [_given("end"), listed]}
    return {}


class _Generator(GenerateJsonSchema):
    """Leaves out the titles, which only repeat the keys, and adds what `Section` and `building` check."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A key with no value counts as left out, unless that would choose a default."""
        if schema["default"] is not None:
            return super().default_schema(schema)
        value = self.generate_inner(schema["schema"])
        return self.get_union_of_schemas([value, {"type": "null"}]) if value else value

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = super().model_schema(schema)
        return {key: value for key, value in section.items() if key != "title"} | _rules(schema["cls"])
