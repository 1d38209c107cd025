"""A typed function as a tool: a short JSON schema, and a call with what a model really sends."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, get_origin

from pydantic import BaseModel, ValidationError, create_model

from wakeline.catalog.amending import Amendment
from wakeline.model.documents import parse_document
from wakeline.model.errors import Invalid, RemoteError, WakelineError, WouldBreak
from wakeline.model.redaction import redact
from wakeline.model.secrets import embedded_secrets, scrub
from wakeline.model.spec import InvalidSpec, Spec, refuse_unknown_keys
from wakeline.operations.context import Call, Json
from wakeline.operations.declaration import AsTool, Kind, as_field, is_model, parameters_of
from wakeline.tools.arguments import Offset
from wakeline.tools.replies import as_reply, encode, paged

log = logging.getLogger(__name__)

_KEYWORDS = ("type", "enum", "items", "properties", "required", "description", "default")
_ANY_VALUE = {"type": "string", "description": "A list as JSON text"}


class Tool:
    """`function` is `async (call, ...)`, and its docstring describes it. The fields of a parameter
    that is a model are arguments of their own. A reply that is not text is redacted and fitted."""

    def __init__(
        self,
        function: Callable[..., Awaitable[Any]],
        kind: Kind = "reads",
        offer: AsTool | None = None,
    ) -> None:
        offer = offer or AsTool()
        self._function = function
        self.kind = kind
        self.name = offer.name or function.__name__
        self.description = " ".join((function.__doc__ or "").split())
        parameters = [one for one in parameters_of(function) if one.name not in offer.omit]
        self._request = next((one for one in parameters if is_model(one.annotation)), None)
        fields = {one.name: as_field(one) for one in parameters if one is not self._request}
        if get_origin(inspect.signature(function).return_annotation) is list:
            fields["offset"] = Offset, 0
        self._own = create_model(self.name, __base__=Spec, **fields)
        self.schema = short_schema(self._own)
        if self._request:
            self._add_fields_of(self._request.annotation, offer)

    def _add_fields_of(self, model: type[BaseModel], offer: AsTool) -> None:
        inner = short_schema(model, described_depth=0)
        for name, field in inner["properties"].items():
            if name not in (*offer.omit, *self._own.model_fields):
                hint = {"description": offer.hints[name]} if name in offer.hints else {}
                self.schema["properties"][name] = field | hint
        if required := [*self.schema.get("required", ()), *inner.get("required", ())]:
            self.schema["required"] = required

    async def _call(self, call: Call, given: Json) -> str:
        # A misspelt argument that was ignored would give a wrong answer that looks right.
        refuse_unknown_keys(given, self.schema["properties"])
        own = {name: value for name, value in given.items() if name in self._own.model_fields}
        arguments = dict(self._own.model_validate(own))
        if request := self._request:
            fields = {name: value for name, value in given.items() if name not in own}
            if issubclass(request.annotation, Amendment):
                arguments[request.name] = amendment = request.annotation(**_named(fields))
                refuse_unknown_keys(amendment.fields, self.schema["properties"])  # in `unset`
            else:
                arguments[request.name] = request.annotation.model_validate(fields)
        takes_offset = "offset" in inspect.signature(self._function).parameters
        offset = 0 if takes_offset else arguments.pop("offset", 0)
        reply = await self._function(call, **arguments)
        if isinstance(reply, list):
            return encode(paged(reply, offset))
        return reply if isinstance(reply, str) else as_reply(reply)

    async def run(self, call: Call, arguments: Mapping[str, Any]) -> str:
        """Raises only WakelineError, whose text names the argument and never quotes a secret."""
        given = dict(arguments)
        try:
            given = _unwrapped(given, self.schema, "")
            return await self._call(replace(call, is_by_tool=True), given)
        except ValidationError as invalid:
            error: WakelineError = self._with_examples(InvalidSpec.of(invalid))
        except WouldBreak as refusal:
            error = refusal
            error.message += ". No tool can force it"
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


def _named(fields: Json) -> Json:
    """Models fill in null or "" for what they do not mean to set, so only `unset` removes."""
    return {
        name: _named(value) if isinstance(value, dict) else value
        for name, value in fields.items()
        if value not in (None, "")
    }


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
