"""One scan for many rules that have the same sources and `group_by`."""

from dataclasses import replace

from wakeline.store.events.rules import Rule, numbers_of
from wakeline.store.events.sql import Query

_NEVER_TIMELY = 2**62  # the delay of imported history


class SharedScan(Query):
    """Gives each field a column, as the engine would look it up again for every rule."""

    def __init__(self, rule: Rule, **bounds: int | None) -> None:
        selection = replace(rule.selection, filters=(), **bounds)  # type: ignore[arg-type]
        super().__init__(selection)
        self._plain = Query(selection)
        self._plain.parameters = self.parameters
        self._fields: dict[tuple[str, bool], int] = {}
        self._groups = ", ".join(
            f"{self._plain.text(name)} AS group_{index}" for index, name in enumerate(rule.group_by)
        )
        self._has_groups = " AND ".join(f"{one} IS NOT NULL" for one in rule.groups.split(", "))

    def text(self, field: str) -> str:
        return f"f{self._fields.setdefault((field, False), len(self._fields))}"

    def number(self, field: str) -> str:
        return f"f{self._fields.setdefault((field, True), len(self._fields))}"

    def counted(self, rule: Rule) -> tuple[str, dict[str, str]]:
        """The test that an event passes the rule's filters and has its numbers, and those."""
        numbers = numbers_of(self, rule)
        tests = [*map(self.test, rule.selection.filters)]
        tests += [f"{number} IS NOT NULL" for number in numbers.values()]
        return " AND ".join(tests) or "true", numbers

    def rows(self) -> str:
        """A subquery with position, source, event_time, arrival, delay, the groups, and the fields
        that have been asked for so far."""
        fields = "".join(
            f", {(self._plain.number if is_number else self._plain.text)(field)} AS f{index}"
            for (field, is_number), index in self._fields.items()
        )
        return f"""(FROM (SELECT position, source, event_time, arrival,
                                 coalesce(arrival - waited - event_time, {_NEVER_TIMELY}) AS delay,
                                 {self._groups} {fields}
                          FROM {self.events()}) WHERE {self._has_groups})"""
