"""A typed function as a tool: a short JSON schema, and a call with what a model really sends."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from wakeline.model.documents import parse_document
from wakeline.model.errors import Invalid, RemoteError, WakelineError
from wakeline.model.redaction import redact
from wakeline.model.secrets import embedded_secrets, scrub
from wakeline.model.spec import InvalidSpec, Spec
from wakeline.operations.context import Call, Json

log = logging.getLogger(__name__)

_KEYWORDS = ("type", "enum", "items", "properties", "required", "description", "default")
_ANY_VALUE = {"type": "string", "description": "A list as JSON text"}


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
        self.schema = short_schema(self._model)

    async def run(self, call: Call, arguments: Mapping[str, Any]) -> str:
        """Raises only WakelineError, whose text names the argument and never quotes a secret."""
        given = dict(arguments)
        try:
            given = _unwrapped(given, self.schema, "")
            return await self._function(call, **dict(self._model.model_validate(given)))
        except ValidationError as invalid:
            error: WakelineError = self._with_examples(InvalidSpec.of(invalid))
        except WakelineError as refusal:
            error = refusal
        except Exception:
            log.exception("the tool %s failed", self.name)
            error = WakelineError("internal error; see the server's log")
        # An error may quote another system's reply, or a URL that was put in the wrong argument.
        if isinstance(error, RemoteError):
            error.message = redact(error.message)
        error.message = scrub(error.message, embedded_secrets([*given.values()]))
        raise error

    def _with_examples(self, error: InvalidSpec) -> InvalidSpec:
        """An object is the argument that models most often get wrong."""
        argument = self.schema["properties"].get(error.field, {})
        if argument.get("type") == "object" and "description" in argument:
            error.message += f". {argument['description']}"
        return error


def short_schema(model: type[BaseModel], described_depth: int = 1) -> Json:
    """Every character of a schema is in each of a model's requests, so only the outer fields keep
    their descriptions. References and unions go as well, which not every provider takes."""
    whole = model.model_json_schema()

    def shortened(schema: Json, depth: int) -> Json:
        own = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
        if "anyOf" in schema:
            return shortened(schema["anyOf"][0] | own, depth)
        if "$ref" in schema:
            target = whole["$defs"][schema["$ref"].rpartition("/")[2]]
            return shortened(target | {"description": None} | own, depth)
        short = {key: schema[key] for key in _KEYWORDS if schema.get(key)}
        if depth > described_depth:
            short.pop("description", None)
        if "items" in short:
            short["items"] = shortened(short["items"], depth + 1)
        if "properties" in schema:
            inner = schema["properties"].items()
            short["properties"] = {name: shortened(one, depth + 1) for name, one in inner}
        # Strict clients refuse a value without a type, and an object or a list without its parts.
        if "type" not in short:
            return short | _ANY_VALUE
        if short["type"] == "object" and "properties" not in short:
            return short | {"properties": {}, "additionalProperties": True}
        return {"items": _ANY_VALUE} | short if short["type"] == "array" else short

    return shortened(whole, 0)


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
