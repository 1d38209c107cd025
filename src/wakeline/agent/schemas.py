"""An outside tool's JSON schema in the form that every provider takes.

Providers want a plain object at the root. The tool's server still checks the arguments itself.
"""

from typing import Any

Schema = dict[str, Any]

_UNIONS = ("anyOf", "oneOf")
_NOT_AT_THE_ROOT = (*_UNIONS, "allOf", "$ref", "enum", "const", "not", "if", "then", "else")
_DEEPEST = 8  # references can go round in a circle


def as_plain_object(schema: Schema) -> Schema:
    """With the properties of all alternatives, of which those are required that each requires."""
    properties, required = _fields(schema, schema, 0)
    rest = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_ROOT}
    needed = [name for name in properties if name in required]
    return rest | {"type": "object", "properties": properties, "required": needed}


def _fields(schema: object, root: Schema, depth: int) -> tuple[Schema, set[str]]:
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return {}, set()
    own = schema.get("properties")
    properties = dict(own) if isinstance(own, dict) else {}
    required = set(map(str, _listed(schema, "required")))
    parts = [_target(schema.get("$ref"), root), *_listed(schema, "allOf")]
    for alternatives in (*([part] for part in parts), *(_listed(schema, key) for key in _UNIONS)):
        found = [_fields(one, root, depth + 1) for one in alternatives]
        for name in dict.fromkeys(name for more, _ in found for name in more):
            forms = [more[name] for more, _ in found if name in more]
            is_one = all(form == forms[0] for form in forms)
            properties.setdefault(name, forms[0] if is_one else {"anyOf": forms})
        required |= set.intersection(*(needed for _, needed in found)) if found else set()
    return properties, required


def _listed(schema: Schema, key: str) -> list[Any]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def _target(reference: object, root: Schema) -> object:
    if not (isinstance(reference, str) and reference.startswith("#/")):
        return None
    found: object = root
    for key in reference.split("/")[1:]:
        found = found.get(key) if isinstance(found, dict) else None
    return found
