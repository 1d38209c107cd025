"""A project's services: the names that each goes by, and which calls which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import msgspec

from wakeline.model.durations import Micros
from wakeline.model.service_matching import Matcher
from wakeline.model.service_names import environment, environment_of_namespace, qualified, spellings

SEVERAL = ""  # the key at an address that leads to more than one service, as a proxy's does
_NAMES_CACHED = 4096
_NO_LABELS: Mapping[str, str] = MappingProxyType({})
_NAMESPACES = ("namespace", "kube_namespace", "k8s.namespace.name")
_ENVIRONMENTS = ("env", "environment")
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
    mentions: dict[str, Micros] = {}  # keys that may stand for a service, such as a repository's

    def merged(self, newer: "Learned") -> "Learned":
        calls = {
            caller: self.calls.get(caller, {}) | newer.calls.get(caller, {})
            for caller in self.calls.keys() | newer.calls.keys()
        }
        proxies = {address: key for address, key in self.addresses.items() if key == SEVERAL}
        addresses = self.addresses | newer.addresses | proxies
        return Learned(self.keys | newer.keys, calls, addresses, self.mentions | newer.mentions)


class ServiceMap:
    """Never changes. It leaves events' keys as they are, and says which service each stands for."""

    def __init__(self, learned: Learned | None = None, declared: Sequence[Declared] = ()) -> None:
        self.learned = learned = learned or Learned()
        self.declared = {one.name: one for one in declared}
        services = {*learned.keys, *self.declared}
        self._addresses = {a: key for a, key in learned.addresses.items() if a not in services}
        # A platform's own addresses, such as Kubernetes' Services: by name, then by namespace.
        self._fronts: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for address, key in learned.addresses.items():
            if key != SEVERAL and (front := qualified(address)):
                self._fronts[front.name][front.namespace] = key
        proxies = {address for address, key in self._addresses.items() if key == SEVERAL}
        seen = [(caller, own.keys() - proxies) for caller, own in learned.calls.items()]
        said = [(one.name, one.depends_on) for one in declared]
        ends = {key for caller, callees in (*seen, *said) for key in (caller, *callees)}
        aliases = {alias: one.name for one in declared for alias in one.aliases}
        # GitHub's events are keyed by the repository's name, without its owner.
        for repository in sorted((aliases.keys() & learned.mentions.keys()) - services):
            if (short := repository.rpartition("/")[2]) not in services | ends:
                aliases.setdefault(short, aliases[repository])
        others = {key for key in ends - self._addresses.keys() if not self._behind(key, "")}
        self._matcher = Matcher(services, others, aliases, self.declared.keys())
        self._other_names: dict[str, str] = {}  # a cache, as each word of an alert is looked up
        self._names: dict[str, str] = {}  # of the service that a known key or address stands for
        known = {*services, *ends, *self._addresses, *self._matcher.aliases} - proxies
        self._names = {key: self.name_of(key) for key in known}
        self.names = frozenset(self._names.values())
        self._names |= {key: name for key in learned.mentions if (name := self.known_name(key))}
        self._keys: defaultdict[str, list[str]] = defaultdict(list)
        for key, name in sorted(self._names.items()):
            self._keys[name].append(key)
        self.reporting = frozenset(map(self.name_of, learned.keys))
        self.declared_calls = self._edges(said)
        self.calls = self._edges([*seen, *said])
        self._extended: tuple[Learned, ServiceMap] | None = None

    def with_learned(self, newer: Learned) -> "ServiceMap":
        """The last is kept, as each alert of an outage asks with the same calm."""
        last = self._extended
        if not (last and last[0] is newer):
            last = newer, ServiceMap(self.learned.merged(newer), list(self.declared.values()))
            self._extended = last
        return last[1]

    def name_of(self, key: str) -> str:
        if (name := self._names.get(key) or self._other_names.get(key)) is None:
            if len(self._other_names) >= _NAMES_CACHED:
                self._other_names.clear()
            name = self._other_names[key] = self.resolve(key).name
        return name

    def known_name(self, word: str) -> str | None:
        """The service or dependency that a word of some text stands for, if any."""
        name = self.name_of(word)
        return name if name in self.names else None

    def resolve(self, key: str, labels: Mapping[str, str] = _NO_LABELS) -> Service:
        """The service that an event with this key and these labels is about."""
        namespace, pod = _first(labels, _NAMESPACES), _first(labels, _PODS)
        # An alert that names no service is keyed by its namespace, and its pod says more.
        if pod and key == namespace != labels.get("service"):
            key = pod
        repository = labels.get("repo", "")
        if repository in self._matcher.aliases and repository.endswith(f"/{key}"):
            key = repository
        if key not in self._matcher.aliases:
            key = self._addresses.get(key) or self._behind(key, namespace) or key
        name, written = self._matcher.match(key, namespace, is_pod=key == pod)
        if key != repository:  # a repository's owner is no namespace
            namespace = written or namespace
        env = environment(_first(labels, _ENVIRONMENTS)) or environment_of_namespace(namespace)
        return Service(name, env, namespace)

    def keys_of(self, name: str) -> list[str]:
        """All that the service is known by, its own name first."""
        return list(dict.fromkeys([name, *self._keys.get(name, ())]))

    def below(self, name: str, *, declared: bool = False) -> set[str]:
        """All that the service calls, directly or not; with `declared`, by the catalog alone."""
        calls = self.declared_calls if declared else self.calls
        found: set[str] = set()
        layer = {name}
        while layer:
            layer = {callee for one in layer for callee in calls.get(one, ())} - found
            found |= layer
        return found - {name}

    def _behind(self, key: str, namespace: str) -> str | None:
        """The key of what answers at `cart-api:80` or `cart-api.shop.svc`, if that is certain."""
        if not self._fronts or qualified(key):  # that names a workload, which may have a namesake
            return None
        for form in spellings(key):
            name, written, _ = qualified(form.name) or form
            if name in self.declared:
                break
            if places := self._fronts.get(name):
                place = written or namespace or (next(iter(places)) if len(places) == 1 else "")
                return None if places.get(place) in (None, f"{place}/{name}") else places[place]
        return None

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
