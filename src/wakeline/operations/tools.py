"""A typed function as a tool: a short JSON schema, and a call with what a model really sends."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from wakeline.model.documents import parse_document
from wakeline.model.errors import Invalid, WakelineError
from wakeline.model.spec import InvalidSpec, Spec
from wakeline.operations.context import Call, Json

log = logging.getLogger(__name__)

_KEYWORDS = ("type", "enum", "items", "properties", "required", "description", "default")


class _Arguments(Spec):
    # A misspelt argument that was ignored would give a wrong answer that looks right.
    model_config = ConfigDict(extra="forbid")


class Tool:
    """`function` is `async (call, ...arguments) -> str`, and its docstring describes it."""

    def __init__(self, function: Callable[..., Awaitable[str]]) -> None:
        self._function = function
        self.name = function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        _, *parameters = inspect.signature(function).parameters.values()
        fields: dict[str, Any] = {
            one.name: (one.annotation, ... if one.default is one.empty else one.default)
            for one in parameters
        }
        self._model = create_model(self.name, __base__=_Arguments, **fields)
        schema = self._model.model_json_schema()
        self.schema = _shortened(schema, schema.get("$defs", {}))

    async def run(self, call: Call, arguments: Mapping[str, Any]) -> str:
        """Raises only WakelineError, whose text names the argument and never quotes a secret."""
        try:
            given = self._model.model_validate(_unwrapped(dict(arguments), self.schema, ""))
            return await self._function(call, **dict(given))
        except ValidationError as error:
            raise InvalidSpec.of(error) from None
        except WakelineError:
            raise
        except Exception:
            log.exception("the tool %s failed", self.name)
            raise WakelineError("internal error; see the server's log") from None


def _shortened(schema: Json, definitions: Json, depth: int = 0) -> Json:
    """Every character of a schema is in each of a model's requests. References and unions go as
    well, which not every provider takes."""
    own = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
    if "anyOf" in schema:
        return _shortened(schema["anyOf"][0] | own, definitions, depth)
    if "$ref" in schema:
        target = definitions[schema["$ref"].rpartition("/")[2]]
        return _shortened(target | {"description": None} | own, definitions, depth)
    short = {key: schema[key] for key in _KEYWORDS if schema.get(key)}
    if depth > 1:  # an argument's own description speaks for its parts
        short.pop("description", None)
    if "items" in short:
        short["items"] = _shortened(short["items"], definitions, depth + 1)
    if "properties" in schema:
        short["properties"] = {
            name: _shortened(inner, definitions, depth + 1)
            for name, inner in schema["properties"].items()
        }
    return short


def _unwrapped(value: Any, schema: Json, name: str) -> Any:
    """Models often send a list or an object as JSON text, and one entry without its list."""
    kind = schema.get("type")
    if kind in ("object", "array") and isinstance(value, str):
        if value.strip() == "null":
            return None
        if value.lstrip().startswith(("{", "[")):
            try:
                value = parse_document(value).value
            except Invalid as error:
                raise Invalid(error.message, field=name) from None
    if kind == "array" and isinstance(value, list | dict):
        entries = value if isinstance(value, list) else [value] * bool(value)
        return [_unwrapped(entry, schema.get("items", {}), name) for entry in entries]
    if kind == "object" and isinstance(value, dict):
        known = schema.get("properties", {})
        return {key: _unwrapped(inner, known.get(key, {}), key) for key, inner in value.items()}
    return value
