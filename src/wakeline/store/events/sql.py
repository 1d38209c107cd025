"""Selections, fields and filters as SQL. Every value from a user travels as a parameter."""

from typing import Any

from wakeline.model.filters import NUMERIC_OPS, Exclusion, Filter
from wakeline.model.labels import MAX_LABEL_LENGTH, Label
from wakeline.model.paths import readings
from wakeline.model.selection import Selection, SourceView
from wakeline.model.values import COLOUR_CODE, LARGEST_NUMBER, as_number, as_text

_BUILT_IN = {"event_type": "event_type", "source": "source", "text": "text", "key_value": "key"}
_SPACE = r"[\t-\r\x1c-\x1f\x{85}\p{Z}]+"  # what Python strips
_OUTER_SPACE = f"^{_SPACE}|{_SPACE}$"
_UNCHANGED = "position, source, event_time, arrival, waited, event_type, text, shape, payload"


class Query:
    """Builds the parts of one statement about a selection, and collects its parameters."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.parameters: list[Any] = []

    def bind(self, value: object) -> str:
        self.parameters.append(value)
        return f"${len(self.parameters)}"

    def events(self) -> str:
        """A subquery of the selected events, with the labels that are declared today.

        Its columns: position, source, event_time, arrival, waited, event_type, text, shape,
        payload, key, labels and numbers.
        """
        sources = self.selection.sources
        changed = [source for source in sources if source.relabel_before and not source.project]
        current = self._among("source", [source.name for source in sources if not source.project])
        current += "".join(f" AND NOT ({self._is_outdated(source)})" for source in changed)
        branches = [f"SELECT {_UNCHANGED}, key, labels, numbers FROM events WHERE {current}"]
        branches += [self._relabelled(source) for source in changed]
        branches += [self._confined(source) for source in sources if source.project]
        tests = [*self._bounds(), *map(self.test, self.selection.filters)]
        tests += map(self._holds, self.selection.words)
        return f"(FROM ({' UNION ALL '.join(branches)}) WHERE {' AND '.join(tests) or 'true'})"

    def text(self, field: str) -> str:
        """The field as text, or NULL. A name that no source declares is read from the payload."""
        if field in _BUILT_IN:
            return _BUILT_IN[field]
        name, types = self.bind(field), self._types(field)
        options = [f"labels[{name}]"]
        if types != {"string"}:
            options.append(rf"regexp_replace(numbers[{name}]::VARCHAR, '\.0$', '', 'g')")
        if types <= {None}:
            options.append(self._from_payload(field))
        elif None in types:
            others = [one.name for one in self.selection.sources if field not in one.own]
            in_payload = self._among("source", others)
            options.append(f"CASE WHEN {in_payload} THEN {self._from_payload(field)} END")
        return f"coalesce({', '.join(options)})"

    def number(self, field: str) -> str:
        """The field as a finite number, or NULL."""
        if self._types(field) == {"number"}:
            return f"numbers[{self.bind(field)}]"
        return _as_number(self.text(field))

    def test(self, rule: Filter) -> str:
        if isinstance(rule, Exclusion):
            is_theirs = self._among("source", list(rule.sources))
            return f"NOT coalesce({is_theirs} AND {self._matches(rule)}, false)"
        return self._matches(rule)

    def _matches(self, rule: Filter) -> str:
        if rule.op in NUMERIC_OPS:
            threshold = self.bind(as_number(rule.value))
            return f"{self.number(rule.field)} {NUMERIC_OPS[rule.op]} {threshold}"
        if rule.op == "contains":
            return (
                f"contains(lower({self.text(rule.field)}), lower({self.bind(as_text(rule.value))}))"
            )
        values = rule.value if rule.op == "in" else [rule.value]
        negation = "NOT " if rule.op == "neq" else ""
        if self._types(rule.field) - {None} == {"number"}:
            numbers = [n for value in values if (n := as_number(value)) is not None]
            if numbers:
                return negation + self._among(self.number(rule.field), numbers)
        texts = [as_text(value) for value in values]
        # YAML, Python and JSON each spell a boolean in their own way.
        if rule.op == "in" or texts[0] in ("true", "True", "false", "False"):
            lowered = ", ".join(f"lower({self.bind(text)})" for text in texts)
            return f"{negation}lower({self.text(rule.field)}) IN ({lowered})"
        return f"{negation}{self.text(rule.field)} = {self.bind(texts[0])}"

    def _holds(self, word: str) -> str:
        places = ("text", "event_type", "key", "array_to_string(map_values(labels), chr(10))")
        wanted = f"lower({self.bind(word)})"
        return f"({' OR '.join(f'contains(lower({place}), {wanted})' for place in places)})"

    def _among(self, expression: str, values: list[Any]) -> str:
        return f"{expression} IN ({', '.join(map(self.bind, values))})" if values else "false"

    def _bounds(self) -> list[str]:
        selection = self.selection
        bounds = (
            ("event_time >", selection.start),
            ("event_time <=", selection.end),
            ("position >", selection.after),
            ("position <=", selection.upto),
        )
        return [f"{test} {int(bound)}" for test, bound in bounds if bound is not None]

    def _types(self, name: str) -> set[str | None]:
        """The name's types among the sources. None stands for a read of the payload.

        That one connector sets a label does not hide the field of that name in other sources.
        """
        sources = self.selection.sources
        types = {source.types.get(name) for source in sources}
        is_declared = any(label.name == name for source in sources for label in source.labels)
        return types - {None} if is_declared else types

    def _from_payload(self, field: str) -> str:
        pointers = (
            "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in chain)
            for chain in readings(field)
        )
        reads = (f"json_extract_string(payload, {self.bind(pointer)})" for pointer in pointers)
        return f"coalesce({', '.join(reads)})"

    def _is_outdated(self, source: SourceView) -> str:
        return f"source = {self.bind(source.name)} AND mapping < {source.relabel_before}"

    def _confined(self, source: SourceView) -> str:
        """A branch of its own, so that no other source's payloads are unpacked for the test."""
        rows = f"""SELECT {_UNCHANGED}, key, labels, numbers FROM events
            WHERE source = {self.bind(source.name)} AND mapping >= {source.relabel_before}"""
        if source.relabel_before:
            rows += f" UNION ALL {self._relabelled(source)}"
        project = self.bind(source.project)
        return f"FROM ({rows}) WHERE {self._from_payload('project')} = {project}"

    def _relabelled(self, source: SourceView) -> str:
        """The source's older events, with today's labels read from their payloads."""
        values = {label.name: self._label(label, source) for label in source.labels}
        key = next((values[label.name] for label in source.labels if label.primary), "NULL")

        def value(label: Label, column: str) -> str:
            """What the connector set stays, where the label's field is missing."""
            own = f"{column}[{self.bind(label.name)}]" if label.name in source.own else "NULL"
            return f"coalesce({values[label.name]}, {own})"

        def rebuilt(column: str, kind: str, sql_type: str) -> str:
            entries = ", ".join(
                f"{{key: {self.bind(label.name)}, value: {value(label, column)}}}"
                for label in source.labels
                if label.type == kind
            )
            return f"""map_from_entries(list_concat(
                list_filter(map_entries({column}),
                            lambda e: NOT ({self._among("e.key", list(values))})),
                list_filter([{entries}]::STRUCT(key VARCHAR, value {sql_type})[],
                            lambda e: e.value IS NOT NULL)))"""

        return f"""SELECT {_UNCHANGED}, coalesce(nullif({key}, ''), key),
            {rebuilt("labels", "string", "VARCHAR")}, {rebuilt("numbers", "number", "DOUBLE")}
            FROM events WHERE {self._is_outdated(source)}"""

    def _label(self, label: Label, source: SourceView) -> str:
        """In SQL, what `ingest.mapping` does to a new event."""
        if label.field is None:
            value = self.bind(label.const)
        else:
            fallback = self.bind(source.fallbacks.get(label.field))
            value = f"coalesce({self._from_payload(label.field)}, {fallback})"
            value = f"left({self._trimmed(value)}, {MAX_LABEL_LENGTH})"
        if label.pattern:
            pattern = self.bind(label.pattern)
            replaced = f"regexp_replace({value}, {pattern}, {self.bind(label.rewrite())}, 'g')"
            matches = f"regexp_matches({value}, {pattern})" if label.needs_match else "true"
            value = f"CASE WHEN {matches} THEN {replaced} END"
        if translations := label.translations:
            table = f"map({self.bind(list(translations))}, {self.bind([*translations.values()])})"
            value = f"coalesce({table}[{value}], {value})"
        return _as_number(value) if label.type == "number" else value

    def _trimmed(self, text: str) -> str:
        for pattern in (COLOUR_CODE, _OUTER_SPACE):
            text = f"regexp_replace({text}, {self.bind(pattern)}, '', 'g')"
        return text


def _as_number(text: str) -> str:
    number = f"try_cast({text} AS DOUBLE)"
    return f"CASE WHEN abs({number}) < {LARGEST_NUMBER} THEN {number} END"
