"""The names and types of a Pod's fields, from an API server's OpenAPI document.

To bring `src/portfire/spec/pod_fields.json` up to a newer Kubernetes:

    kubectl get --raw /openapi/v3/api/v1 | python -m tests.pod_fields > src/portfire/spec/pod_fields.json
"""

import json
import sys

SCALARS = {"IntOrString": "int-or-string", "Quantity": "string", "Time": "string"}
UNCHECKED = {"FieldsV1", "PodStatus"}


def pod_fields(openapi):
    schemas = {name.rpartition(".")[2]: schema for name, schema in openapi["components"]["schemas"].items()}
    types = {}

    def shape(schema):
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            return named(reference.rpartition(".")[2])
        if schema["type"] == "array":
            return [shape(schema["items"])]
        if schema["type"] == "object":
            return {"*": shape(schema["additionalProperties"])}
        return schema["type"]

    def named(name):
        if name in SCALARS or name in UNCHECKED:
            return SCALARS.get(name, "any")
        if name not in types:
            types[name] = {field: shape(schema) for field, schema in schemas[name]["properties"].items()}
        return name

    named("Pod")
    return types


if __name__ == "__main__":
    rows = sorted(pod_fields(json.load(sys.stdin)).items())
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in rows) + "\n}")
