"""The picture of a project's services: as many as stay readable, the most telling first."""

from collections.abc import Sequence
from typing import NamedTuple

from wakeline.console.graph_layout import HEIGHT, WIDTH, layout
from wakeline.operations.context import Json

_LONGEST_LABEL = 16


class Size(NamedTuple):
    name: str  # the class that shows it
    per_row: int
    most: int


SIZES = (Size("wide", 6, 24), Size("phone", 2, 12))


class Node(NamedTuple):
    service: Json
    label: str
    x: float  # of its middle
    y: float  # of its top


class Arrow(NamedTuple):
    caller: str
    path: str
    is_in_trouble: bool  # both ends are in the same incident


class Picture(NamedTuple):
    width: float
    height: float
    nodes: list[Node]
    arrows: list[Arrow]
    left_out: int
    node_width: int = WIDTH
    node_height: int = HEIGHT


def picture(services: Sequence[Json], size: Size, around: str | None = None) -> Picture:
    """Of all the services, or of one with its callers and callees."""
    by_name = {one["name"]: one for one in services}
    ranked = _neighbourhood(by_name, around) if around else _ranked(by_name)
    shown = sorted(ranked[: size.most])
    edges = [
        (caller, callee)
        for caller in shown
        for callee in by_name[caller]["calls"]
        if callee in shown and around in (None, caller, callee)
    ]
    drawn = layout(shown, edges, size.per_row)
    nodes = [Node(by_name[name], _label(name), *place) for name, place in drawn.nodes.items()]
    arrows = [
        Arrow(a, path, bool({*by_name[a]["open_incidents"]} & {*by_name[b]["open_incidents"]}))
        for (a, b), path in drawn.paths.items()
    ]
    return Picture(drawn.width, drawn.height, nodes, arrows, len(ranked) - len(shown))


def _neighbourhood(services: dict[str, Json], name: str) -> list[str]:
    return [name, *sorted(_neighbours(services, name), key=lambda one: _rank(services[one]))]


def _ranked(services: dict[str, Json]) -> list[str]:
    """What is in trouble, then outward from there; in the calm, from the best connected."""
    waiting = sorted(services, key=lambda name: _rank(services[name]))
    found = dict.fromkeys(name for name in waiting if services[name]["state"] != "ok")
    layer = list(found)
    for start in waiting:
        if not layer and start not in found:
            layer, found[start] = [start], None
        while layer:
            near = {one for name in layer for one in _neighbours(services, name)} - found.keys()
            layer = sorted(near, key=lambda name: _rank(services[name]))
            found |= dict.fromkeys(layer)
    return list(found | dict.fromkeys(waiting))


def _neighbours(services: dict[str, Json], name: str) -> set[str]:
    return {*services[name]["calls"], *services[name]["called_by"]} & services.keys()


def _rank(service: Json) -> tuple[bool, bool, int, str]:
    links = len(service["calls"]) + len(service["called_by"])
    return service["state"] != "origin", service["state"] == "ok", -links, service["name"]


def _label(name: str) -> str:
    """Names often differ only at their end."""
    return name if len(name) <= _LONGEST_LABEL else f"{name[:10]}…{name[-5:]}"
