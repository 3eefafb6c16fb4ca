"""The library of JSON inputs, which tc and MCP share."""

import re
from random import Random

import jsonschema
import pytest
from hypothesis import HealthCheck, given, seed, settings

from assay import AssayError
from assay.inputs.mutation import Shape
from assay.inputs.schemas import invalid_values, valid_values
from assay.inputs.smaller import smaller

TREE = {
    "$defs": {
        "node": {
            "type": "object",
            "properties": {"n": {"type": "integer"}, "below": {"type": "array", "items": {"$ref": "#/$defs/node"}}},
            "required": ["n"],
        }
    },
    "$ref": "#/$defs/node",
}
RECORD = {
    "type": "object",
    "properties": {
        "pair": {"type": "array", "prefixItems": [{"enum": ["x", "y"]}, {"type": "number"}], "items": False},
        "age": {"anyOf": [{"type": "integer", "minimum": 1, "maximum": 120}, {"type": "null"}]},
        "code": {"allOf": [{"type": "string"}, {"pattern": "^[a-c]{2}$"}]},
        "id": {"type": "string", "format": "uuid"},
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
    },
    "required": ["pair", "age", "code"],
    "additionalProperties": False,
}


def drawn(strategy, count=60):
    values = []

    @seed(1)
    @settings(max_examples=count, database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(strategy)
    def collect(value):
        values.append(value)

    collect()
    return values


@pytest.mark.parametrize("schema", [TREE, RECORD])
def test_values_fit_a_schema_or_break_it(schema):
    validator = jsonschema.Draft202012Validator(schema)
    valid = drawn(valid_values(schema))
    assert all(map(validator.is_valid, valid))
    assert len(set(map(repr, valid))) > 40
    assert sum(not validator.is_valid(value) for value in drawn(invalid_values(schema))) > 45


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"$ref": "https://example.com/other.json"}, "another document"),
        ({"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}, "no value"),
    ],
)
def test_a_schema_that_gives_nothing_is_named(schema, message):
    with pytest.raises(AssayError, match=message):
        valid_values(schema)


def test_variations_keep_the_shape_and_mostly_the_language():
    queries = ["$.a[0]", "$.b.c", "$['a'][1].d", "$[2]['k']"]
    examples = [{"query": query, "limit": 3} for query in queries]
    shape = Shape(examples)
    values = [shape.variation(examples[number % 4], Random(number)) for number in range(1000)]
    assert all(type(value["query"]) is str and type(value["limit"]) is int for value in values)
    new = [value["query"] for value in values if value["query"] not in queries]
    valid = [query for query in new if re.fullmatch(r"\$(\.\w+|\[-?\d+\]|\['[^']*'\])*", query)]
    assert len(set(valid)) > 100
    assert len(valid) > len(new) * 0.4


def test_taking_smaller_values_ends_at_the_least():
    def breaks(value):
        return any(n > 1000 for n in value.get("numbers", ())) and "é" in value.get("text", "")

    value = {"numbers": [3, 2**40, -7], "text": "un café noir", "other": {"a": [1.25, True]}}
    while simpler := next(filter(breaks, smaller(value)), None):
        value = simpler
    assert value == {"numbers": [1001], "text": "é"}
