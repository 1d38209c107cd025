"""Who depends on whom."""

from collections import defaultdict
from collections.abc import Iterable


class CallGraph:
    def __init__(self, calls: Iterable[tuple[str, str]] = ()) -> None:
        self._callees: dict[str, set[str]] = defaultdict(set)
        self._below: dict[str, set[str]] = {}
        self.entities: set[str] = set()
        for caller, callee in calls:
            self._callees[caller].add(callee)
            self.entities |= {caller, callee}

    def below(self, entity: str) -> set[str]:
        """All that the entity calls, directly or not."""
        if entity not in self._below:
            found: set[str] = set()
            layer = {entity}
            while layer:
                layer = {callee for one in layer for callee in self._callees.get(one, ())} - found
                found |= layer
            self._below[entity] = found - {entity}
        return self._below[entity]
