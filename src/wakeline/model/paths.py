"""Dotted names for values nested in a payload."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

MISSING: Any = object()
LONGEST_NAME = 1024  # a longer one is read only as a literal key
# A name of n parts has 2^(n-1) readings; past this many parts only the likely ones are tried.
_PARTS_READ_EVERY_WAY = 5
_is_index = re.compile(r"[0-9]{1,9}").fullmatch


def readings(name: str) -> tuple[tuple[str, ...], ...]:
    """The chains of keys that a dotted name can mean, as a key may itself hold dots.

    The literal key comes first. Ingest and the store both follow this order.
    """
    return _readings(name) if len(name) <= LONGEST_NAME else ((name,),)


@lru_cache(maxsize=4096)
def _readings(name: str) -> tuple[tuple[str, ...], ...]:
    parts = name.split(".")
    if len(parts) > _PARTS_READ_EVERY_WAY:
        return tuple((*parts[:cut], ".".join(parts[cut:])) for cut in range(len(parts)))
    chains: list[tuple[str, ...]] = [(name,)]
    for cut in range(1, len(parts)):
        head = ".".join(parts[:cut])
        chains += [(head, *rest) for rest in readings(".".join(parts[cut:]))]
    return tuple(chains)


def follow(value: Any, chain: tuple[str, ...]) -> Any:
    """The value at the end of a chain of keys, or MISSING. Digits index a list."""
    for key in chain:
        if isinstance(value, dict):
            value = value.get(key, MISSING)
        elif isinstance(value, list) and _is_index(key) and int(key) < len(value):
            value = value[int(key)]
        else:
            return MISSING
    return value


def getter(name: str, default: Any = None) -> Callable[[dict[str, Any]], Any]:
    """A function that reads the name from an object, or gives `default` if it is absent."""
    chains = readings(name)
    if len(chains) == 1:
        return lambda item: item.get(name, default)

    def get(item: dict[str, Any]) -> Any:
        for chain in chains:
            if (value := follow(item, chain)) is not MISSING:
                return value
        return default

    return get


def leaves(item: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is not an object or null, under its dotted name."""
    for key, value in item.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value
