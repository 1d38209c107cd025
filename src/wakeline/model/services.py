"""A project's services: the names that each goes by, and which calls which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.service_names import environment, spellings

SEVERAL = ""  # the key at an address that leads to more than one service, as a proxy's does
_NO_LABELS: Mapping[str, str] = MappingProxyType({})
_NAMESPACES = ("namespace", "kube_namespace", "k8s.namespace.name")
_PODS = ("pod", "pod_name", "kube_pod", "k8s.pod.name")


class Service(msgspec.Struct, frozen=True):
    """One service in one place. A part of the place that is not known is empty."""

    name: str
    env: str = ""
    namespace: str = ""

    def is_beside(self, other: "Service") -> bool:
        """Whether nothing says that the two are in different environments."""
        return _agree(self.env, other.env)

    def is_same(self, other: "Service") -> bool:
        return (
            bool(self.name)
            and self.name == other.name
            and self.is_beside(other)
            and _agree(self.namespace, other.namespace)
        )


class Declared(msgspec.Struct, frozen=True):
    """What the catalog says of a service."""

    name: str
    aliases: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    owner: str | None = None
    runbook: str | None = None


class Learned(msgspec.Struct):
    """What events have shown, each with when it was last seen."""

    keys: dict[str, Micros] = {}  # of events that name a service
    calls: dict[str, dict[str, Micros]] = {}  # by the caller's key, then the callee's or a peer
    addresses: dict[str, str] = {}  # a client span's peer, and the key of the service there

    def merged(self, newer: "Learned") -> "Learned":
        calls = {
            caller: self.calls.get(caller, {}) | newer.calls.get(caller, {})
            for caller in self.calls.keys() | newer.calls.keys()
        }
        return Learned(self.keys | newer.keys, calls, self.addresses | newer.addresses)


class ServiceMap:
    """Never changes. It leaves events' keys as they are, and says which service each stands for."""

    def __init__(self, learned: Learned | None = None, declared: Sequence[Declared] = ()) -> None:
        self.learned = learned or Learned()
        self.declared = {one.name: one for one in declared}
        self._aliases = {alias: one.name for one in declared for alias in one.aliases}
        self._names: dict[str, str] = {}  # of the service that a known key or address stands for
        self._qualified: defaultdict[str, set[str]] = defaultdict(set)  # known names, by bare name
        self._name_keys({*self.learned.keys, *self.declared})
        for address, key in self.learned.addresses.items():
            if key != SEVERAL:
                self._names.setdefault(address, self.name_of(key))
        self.reporting = frozenset(self._names[key] for key in self.learned.keys)
        self.declared_calls = self._edges((one.name, one.depends_on) for one in declared)
        proxies = {one for one, key in self.learned.addresses.items() if key == SEVERAL}
        seen = [(caller, own.keys() - proxies) for caller, own in self.learned.calls.items()]
        self.calls = self._edges([*seen, *self.declared_calls.items()])
        callees = (callee for callees in self.calls.values() for callee in callees)
        self.names = frozenset({*self._names.values(), *self.calls, *callees})

    def with_learned(self, newer: Learned) -> "ServiceMap":
        return ServiceMap(self.learned.merged(newer), list(self.declared.values()))

    def name_of(self, key: str) -> str:
        return self.resolve(key).name

    def known_name(self, word: str) -> str | None:
        """The service or dependency that a word of some text stands for, if any."""
        name = self.name_of(word)
        return name if name in self.names else None

    def resolve(self, key: str, labels: Mapping[str, str] = _NO_LABELS) -> Service:
        """The service that an event with this key and these labels is about."""
        namespace, pod = _first(labels, _NAMESPACES), _first(labels, _PODS)
        # An alert that names no service is keyed by its namespace, and its pod says more.
        value = pod if pod and key in (namespace, pod) else key
        name, written_namespace = self._lookup(value, namespace, is_pod=value == pod)
        return Service(name, environment(labels.get("env", "")), written_namespace or namespace)

    def keys_of(self, name: str) -> list[str]:
        """All that the service is known by, its own name first."""
        others = (key for key, own in (self._names | self._aliases).items() if own == name)
        return list(dict.fromkeys([name, *sorted(others)]))

    def below(self, name: str, *, declared: bool = False) -> set[str]:
        """All that the service calls, directly or not; with `declared`, by the catalog alone."""
        calls = self.declared_calls if declared else self.calls
        found: set[str] = set()
        layer = {name}
        while layer:
            layer = {callee for one in layer for callee in calls.get(one, ())} - found
            found |= layer
        return found - {name}

    def _name_keys(self, keys: set[str]) -> None:
        """A key is its own service, unless it is the only way in which a barer one is qualified."""
        bare = {key: [one for one in spellings(key) if one.is_certain][-1] for key in keys}
        namespaces: defaultdict[str, set[str]] = defaultdict(set)
        for spelling in bare.values():
            namespaces[spelling.name] |= {spelling.namespace} - {""}
        for key in sorted(keys):
            name, namespace, _ = bare[key]
            aliased = (self._aliases.get(one.name) for one in spellings(key))
            known = (one.name for one in spellings(key) if one.name in keys and one.name != key)
            if key in self.declared:
                own = key
            elif alias := next(filter(None, aliased), None):
                own = alias
            elif namespace and (len(namespaces[name]) > 1 or name not in keys):
                own = f"{namespace}/{name}"
            else:
                own = [name, *known][-1]
            self._names[key] = own
            if namespace and own == f"{namespace}/{name}":
                self._qualified[name].add(own)

    def _lookup(self, value: str, namespace: str, *, is_pod: bool) -> tuple[str, str]:
        """Exactly, then by shape. Returns the name, and the namespace if the value has one."""
        forms = list(spellings(value, is_pod=is_pod))
        written = next((one.namespace for one in forms if one.namespace), "")
        for form in forms:
            if name := self._aliases.get(form.name) or self._names.get(form.name):
                qualified = f"{written or namespace}/{form.name}"
                return qualified if qualified in self._qualified.get(
                    form.name, ()
                ) else name, written
            candidates = self._qualified.get(form.name, set())
            if place := written or namespace:
                candidates = candidates & {f"{place}/{form.name}"}
            if len(candidates) == 1:
                return next(iter(candidates)), written
        return [one.name for one in forms if one.is_certain][-1], written

    def _edges(self, pairs: Iterable[tuple[str, Iterable[str]]]) -> dict[str, frozenset[str]]:
        edges: defaultdict[str, set[str]] = defaultdict(set)
        for caller, callees in pairs:
            name = self.name_of(caller)
            edges[name] |= set(map(self.name_of, callees)) - {name}
        return {caller: frozenset(callees) for caller, callees in edges.items() if callees}


def _agree(one: str, other: str) -> bool:
    return not one or not other or one == other


def _first(labels: Mapping[str, str], names: Sequence[str]) -> str:
    return next((labels[name] for name in names if labels.get(name)), "")
