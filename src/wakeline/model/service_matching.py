"""Which service a name stands for: by an alias, exactly, or by its shape."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Set

from wakeline.model.service_names import Spelling, spellings


class Matcher:
    def __init__(
        self,
        services: Set[str],
        others: Set[str],
        aliases: Mapping[str, str],
        declared: Collection[str],
    ) -> None:
        """`services` are keys that name one; `others` are what else calls or is called."""
        self.aliases = aliases
        self._declared = declared
        self._known = {one.name for key in services for one in spellings(key) if one.is_certain}
        self._namespaces: defaultdict[str, set[str]] = defaultdict(set)
        for key in services | others:
            if not self._by_alias(key, is_pod=False) and (bare := self._bare(key)).namespace:
                self._namespaces[bare.name].add(bare.namespace)

    def match(self, value: str, namespace: str, *, is_pod: bool) -> tuple[str, str]:
        """The service's name, and its namespace if the value has one in it."""
        if found := self._by_alias(value, is_pod=is_pod):
            return found
        name, written, _ = self._bare(value, is_pod=is_pod)
        if value in self._declared:
            return value, written
        known = self._namespaces.get(name, set())
        if len(known) > 1:  # the bare name is ambiguous, so it stands for none of them
            place = written or (namespace if namespace in known else "")
            return (f"{place}/{name}" if place else name), written
        qualified = f"{written or namespace or next(iter(known), '')}/{name}"
        is_declared_so = qualified in self._declared and name not in self._declared
        return (qualified if is_declared_so else name), written

    def _by_alias(self, value: str, *, is_pod: bool) -> tuple[str, str] | None:
        for name, namespace, _ in spellings(value, is_pod=is_pod):
            if name in self._declared:
                break
            if name in self.aliases:
                return self.aliases[name], namespace
        return None

    def _bare(self, value: str, *, is_pod: bool = False) -> Spelling:
        forms = []
        for form in spellings(value, is_pod=is_pod):
            if form.is_certain or form.name in self._known:
                forms.append(form)
                if form.name in self._declared and "/" not in form.name:
                    break
        last = forms[-1]
        if last.name == value:
            return last
        barer = self._bare(last.name)  # shapes combine, as in a pod's name with capitals
        return Spelling(barer.name, last.namespace or barer.namespace)
