"""The shapes in which platforms write a service's name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Kubernetes leaves vowels and look-alike digits out of the suffixes that it generates.
_GENERATED = "[bcdfghjklmnpqrstvwxz2456789]"
_OF_A_DEPLOYMENT = re.compile(rf"(.+)-{_GENERATED}{{6,10}}-{_GENERATED}{{5}}")
# A DaemonSet's, a Job's or a StatefulSet's pod, or a replica in Compose. A service may end so too.
_OF_A_REPLICA = re.compile(rf"(.+?)(?:-\d{{8}})?(?:-{_GENERATED}{{5}}|[-_.]\d{{1,3}})")
_IN_A_CLUSTER = re.compile(r"([^.]+)\.([^.]+)\.svc(?:\..+)?")
_WITH_A_PORT = re.compile(r"([A-Za-z][\w.-]*):\d{1,5}")
_QUALIFIED = re.compile(r"([\w.-]+)/([\w.-]+)")
_IN_COMPOSE = re.compile(r"[^-_]+[-_](.+)[-_]\d{1,3}")
_ENVIRONMENTS = {"production": "prod", "prd": "prod", "stage": "staging", "stg": "staging"}
_ENVIRONMENTS |= {"development": "dev", "testing": "test"}


class Spelling(NamedTuple):
    name: str
    namespace: str = ""
    is_certain: bool = True  # False if it counts only where a service of that name is known


def spellings(value: str, *, is_pod: bool = False) -> Iterator[Spelling]:
    """What `value` may stand for, from itself to its barest form."""
    yield Spelling(value)
    name, namespace = value.removeprefix("/"), ""
    if match := _WITH_A_PORT.fullmatch(name):
        name = match[1]
        yield Spelling(name, is_certain=False)
    if match := _IN_A_CLUSTER.fullmatch(name):
        name, namespace = match.groups()
        yield Spelling(name, namespace)
    elif match := _QUALIFIED.fullmatch(name):
        namespace, name = match.groups()
        yield Spelling(name, namespace)
    if match := _OF_A_DEPLOYMENT.fullmatch(name):
        yield Spelling(match[1], namespace)
    elif match := _OF_A_REPLICA.fullmatch(name):
        yield Spelling(match[1], namespace, is_certain=is_pod)
        if match := _IN_COMPOSE.fullmatch(name):
            yield Spelling(match[1], namespace, is_certain=False)


def environment(value: str) -> str:
    """`Production` as `prod`."""
    lowered = value.strip().lower()
    return _ENVIRONMENTS.get(lowered, lowered)
