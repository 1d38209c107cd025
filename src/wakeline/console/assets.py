"""The static files. An address names its file's content, so a browser may keep it for good."""

from importlib.resources import files
from zlib import crc32

from starlette.responses import Response
from starlette.routing import Route

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_CONTENTS = {
    file.name: file.read_bytes()
    for file in (files("wakeline.console") / "static").iterdir()
    if file.name.rpartition(".")[2] in _TYPES
}


def asset_url(name: str) -> str:
    return f"/static/{name}?v={crc32(_CONTENTS[name]):x}"


def _route(name: str) -> Route:
    headers = {"cache-control": "public, max-age=31536000, immutable"}

    async def serve(_: object) -> Response:
        return Response(_CONTENTS[name], 200, headers, _TYPES[name.rpartition(".")[2]])

    return Route(f"/static/{name}", serve)


ROUTES = [_route(name) for name in _CONTENTS]
