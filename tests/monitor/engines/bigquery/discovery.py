"""Checks JSON against BigQuery's discovery document, which the API client library ships."""

import json
import re
from datetime import datetime
from functools import cache
from importlib.metadata import distribution

_TYPES = {"string": str, "boolean": bool, "integer": int, "number": float, "any": object}
_TYPES |= {"object": dict, "array": list}


@cache
def document():
    path = "googleapiclient/discovery_cache/documents/bigquery.v2.json"
    return json.loads(distribution("google-api-python-client").locate_file(path).read_text())


def method(name):
    resource, verb = name.split(".")
    return document()["resources"][resource]["methods"][verb]


def validate(value, schema, where="$"):
    """Stricter than JSON Schema: a key that the document does not name is an error."""
    if "$ref" in schema:
        schema = document()["schemas"][schema["$ref"]]
    assert isinstance(value, _TYPES[schema["type"]]), f"{where} is not {schema['type']}"
    if schema.get("format") in ("int64", "uint64"):
        assert re.fullmatch(r"-?\d+", value), f"{where} is not an integer"
    if schema.get("format") == "google-datetime":
        assert datetime.fromisoformat(value).tzinfo, f"{where} has no zone"
    if schema["type"] == "array":
        for item in value:
            validate(item, schema["items"], f"{where}[]")
    if schema["type"] == "object":
        for key, item in value.items():
            inner = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            assert inner, f"{where} has no {key}"
            validate(item, inner, f"{where}.{key}")
