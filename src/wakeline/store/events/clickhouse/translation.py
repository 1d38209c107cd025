"""The store's queries are written once, in DuckDB's SQL. This writes them in ClickHouse's.

sqlglot parses. Its own translation of functions is left out, as it keeps names and not always
results: `functions` has ours. A query's values are holes here, which `statements` fills.
"""

import json
from typing import Any, ClassVar

from sqlglot import ErrorLevel, exp
from sqlglot.dialects import ClickHouse, DuckDB
from sqlglot.generator import Generator
from sqlglot.parsers.duckdb import DuckDBParser

from wakeline.store.events.clickhouse import functions

HOLE = "\0"  # stands on both sides of a hole's name
EVENTS, JSON_TEXT = "events", "json"
_ENTRY_FIELDS = {"key": 1, "value": 2}


class Untranslatable(NotImplementedError):
    def __init__(self, node: exp.Expr) -> None:
        super().__init__(f"no translation to ClickHouse for {node.sql('duckdb')[:200]}")


def translate(sql: str) -> str:
    dialect = DuckDB()
    [tree] = _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql)
    assert tree
    return _Writer(dialect=ClickHouse(), unsupported_level=ErrorLevel.RAISE).generate(tree, False)


class _Parser(DuckDBParser):
    FUNCTIONS: ClassVar = {}
    FUNCTION_PARSERS: ClassVar = {"TRY_CAST": DuckDBParser.FUNCTION_PARSERS["TRY_CAST"]}
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {
        name: DuckDBParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("CASE", "IF")
    }


class _Writer(Generator):
    """sqlglot calls `<kind of node>_sql`. What is not overridden is the same in both dialects."""

    def placeholder_sql(self, expression: exp.Placeholder) -> str:
        return f"{HOLE}{expression.name}{HOLE}"

    def table_sql(self, expression: exp.Table, sep: str = " AS ") -> str:
        if expression.name == EVENTS:
            return f"{HOLE}{EVENTS}{HOLE} AS {expression.alias_or_name}"
        return super().table_sql(expression, sep)

    def cte_sql(self, expression: exp.CTE) -> str:
        return f"{expression.alias} AS ({self.sql(expression, 'this')})"

    def set_operation(self, expression: exp.SetOperation) -> str:
        if expression.args.get("by_name") or expression.args.get("distinct"):
            raise Untranslatable(expression)
        return super().set_operation(expression)

    def alias_sql(self, expression: exp.Alias) -> str:
        value = self.sql(expression, "this")
        return f"{f'toBool({value})' if _is_test(expression.this) else value} AS {expression.alias}"

    def join_sql(self, expression: exp.Join, join_op: str | None = None) -> str:
        if expression.args.get("on") == exp.true():
            return f" CROSS JOIN {self.sql(expression, 'this')}"
        if expression.kind in ("SEMI", "ANTI"):
            expression.set("side", "LEFT")
        return super().join_sql(expression, join_op)

    def ordered_sql(self, expression: exp.Ordered) -> str:
        """Only here does a name mean the query's own column before one of its source."""
        term, query = expression.this, expression.parent and expression.parent.parent
        text = self.sql(term)
        if isinstance(query, exp.Select) and isinstance(term, exp.Column) and not term.table:
            named = {one.alias: one.this for one in query.selects if one.alias}
            if term.name in named and named[term.name].find(exp.Anonymous):
                text = self.sql(named[term.name])
        direction = " DESC" if expression.args.get("desc") else ""
        return text + direction + (" NULLS FIRST" if expression.args.get("nulls_first") else "")

    def values_sql(self, expression: exp.Values, values_as_table: bool = True) -> str:
        rows = ", ".join(
            f"tuple({self.expressions(row, flat=True)})" for row in expression.expressions
        )
        names = enumerate(expression.alias_column_names, 1)
        columns = ", ".join(f"listed.{index} AS {name}" for index, name in names)
        table = f"SELECT {columns} FROM (SELECT arrayJoin([{rows}]) AS listed)"
        return f"({table}) AS {expression.alias}"

    def unnest_sql(self, expression: exp.Unnest) -> str:
        [items], [name] = expression.expressions, expression.alias_column_names
        return f"(SELECT arrayJoin({self.sql(items)}) AS {name}) AS {expression.alias}"

    def anonymous_sql(self, expression: exp.Anonymous) -> str:
        if call := self._aggregate(expression):
            return call
        name, nodes = expression.name.lower(), expression.expressions
        arguments = [self.sql(node) for node in nodes]
        if name == "unnest" and len(together := _unnested_beside(expression)) > 1:
            lists = ", ".join(self.sql(one.expressions[0]) for one in together)
            return f"tupleElement(arrayJoin(arrayZip({lists})), {together.index(expression) + 1})"
        if name == "json_extract_string" and isinstance(nodes[1], exp.Placeholder):
            return f"{HOLE}{JSON_TEXT} {nodes[1].name} {arguments[0]}{HOLE}"
        if name == "from_json":
            return f"JSONExtract({arguments[0]}, '{_json_type(json.loads(nodes[1].name))}')"
        if name == "regexp_extract" and len(arguments) == 2:
            arguments.append("0")
        replaces_one = name == "regexp_replace" and arguments[3:] != ["'g'"]
        if replaces_one or name not in functions.FUNCTIONS:
            raise Untranslatable(expression)
        if name == "regexp_replace" and isinstance(nodes[1], exp.Placeholder):
            return functions.replaced(*arguments[:3])
        return functions.filled(functions.FUNCTIONS[name], arguments)

    def if_sql(self, expression: exp.If) -> str:
        return self.func("if", *(expression.args[part] for part in ("this", "true", "false")))

    def filter_sql(self, expression: exp.Filter) -> str:
        return self._aggregate(expression) or ""

    def window_sql(self, expression: exp.Window) -> str:
        if expression.arg_key == "windows":
            return super().window_sql(expression)
        call = expression.this
        expression.set("this", None)
        over = super().window_sql(expression)
        expression.set("this", call)
        if not (written := self._aggregate(call, over)):
            raise Untranslatable(expression)
        return written

    def _aggregate(self, node: exp.Expr, over: str = "") -> str | None:
        call, condition = node, None
        if isinstance(node, exp.Filter):
            call, condition = node.this, self.sql(node.expression.this)
        name, nodes = call.name.lower(), call.expressions
        if nodes and isinstance(nodes[0], exp.Distinct):
            name, nodes = f"{name}_distinct", nodes[0].expressions
        elif nodes and isinstance(nodes[0], exp.Order):
            if self.expressions(nodes[0], flat=True) != self.sql(nodes[0].this):
                raise Untranslatable(node)
            name, nodes = f"{name}_in_order", [nodes[0].this]
        arguments = [self.sql(one) for one in nodes if not isinstance(one, exp.Star)]
        if not (found := functions.aggregate(name, arguments)):
            if condition:
                raise Untranslatable(node)
            return None
        query = node.parent_select
        may_be_empty = condition or over or not (query and query.args.get("group"))
        function = found.name + ("OrNull" if found.null_if_empty and may_be_empty else "")
        given = [functions.filled(found.arguments, arguments), condition]
        function += ("If" if condition else "") + found.parameters
        return found.result.format(f"{function}({', '.join(filter(None, given))}){over}")

    def cast_sql(self, expression: exp.Cast, safe_prefix: str | None = None) -> str:
        value, kind = expression.this, _type(expression.to)
        if isinstance(value, exp.Null):
            kind = f"Nullable({kind})"
        return f"CAST({self.sql(value)} AS {kind})"

    def trycast_sql(self, expression: exp.TryCast) -> str:
        """The store tries text as a number, and a number as a whole one."""
        value, kind = self.sql(expression, "this"), _type(expression.to)
        if kind == "Float64":
            return functions.text_as_number(value)
        return f"accurateCastOrNull(round({value}), '{kind}')"

    def bracket_sql(self, expression: exp.Bracket) -> str:
        # sqlglot counts from zero.
        [index] = self.bracket_offset_expressions(expression, index_offset=1)
        return f"arrayElement({self.sql(expression, 'this')}, {self.sql(index)})"

    def array_sql(self, expression: exp.Array) -> str:
        if expression.expressions and isinstance(
            loop := expression.expressions[0], exp.Comprehension
        ):
            name, items = self.sql(loop, "expression"), self.sql(loop, "iterator")
            if test := self.sql(loop, "condition"):
                items = f"arrayFilter({name} -> {test}, {items})"
            return f"arrayMap({name} -> {self.sql(loop, 'this')}, {items})"
        return f"[{self.expressions(expression, flat=True)}]"

    def struct_sql(self, expression: exp.Struct) -> str:
        return f"tuple({', '.join(self.sql(field.expression) for field in expression.expressions)})"

    def column_sql(self, expression: exp.Column) -> str:
        loop = expression.find_ancestor(exp.Comprehension)
        if loop and expression.table == loop.expression.name:
            return f"tupleElement({expression.table}, {_ENTRY_FIELDS[expression.name]})"
        return super().column_sql(expression)

    def dot_sql(self, expression: exp.Dot) -> str:
        """A field of a lambda's argument, which is an entry of a map."""
        return f"tupleElement({self.sql(expression, 'this')}, {_ENTRY_FIELDS[expression.name]})"

    def intdiv_sql(self, expression: exp.IntDiv) -> str:
        return self.func("intDiv", expression.this, expression.expression)

    def div_sql(self, expression: exp.Div) -> str:
        return self.binary(expression, "/")

    def bitwiseand_sql(self, expression: exp.BitwiseAnd) -> str:
        return self.func("bitAnd", expression.this, expression.expression)

    def bitwiseleftshift_sql(self, expression: exp.BitwiseLeftShift) -> str:
        return self.func("bitShiftLeft", expression.this, expression.expression)

    def not_sql(self, expression: exp.Not) -> str:
        return f"not({self.sql(expression, 'this')})"

    def function_fallback_sql(self, expression: exp.Func) -> str:
        raise Untranslatable(expression)


def _is_test(node: exp.Expr) -> bool:
    """ClickHouse would give its result as a number."""
    if isinstance(node, exp.Anonymous) and node.name.lower() == "coalesce":
        return any(map(_is_test, node.expressions))
    return isinstance(node.unnest(), exp.Predicate | exp.Connector | exp.Not)


def _unnested_beside(call: exp.Anonymous) -> list[exp.Anonymous]:
    """Lists that one SELECT unnests are read side by side."""
    query = call.parent_select
    assert query
    return [
        one
        for column in query.selects
        for one in column.find_all(exp.Anonymous)
        if one.name.lower() == "unnest" and one.parent_select is query
    ]


def _type(kind: exp.DataType) -> str:
    if kind.is_type("array"):
        return f"Array({_type(kind.expressions[0])})"
    if kind.is_type("struct"):
        key, value = (_type(field.kind) for field in kind.expressions)
        return f"Tuple({key}, Nullable({value}))"
    if kind.this.name not in functions.TYPES:
        raise Untranslatable(kind)
    return functions.TYPES[kind.this.name]


def _json_type(structure: Any) -> str:
    if isinstance(structure, list):
        return f"Array({_json_type(structure[0])})"
    if isinstance(structure, dict):
        return f"Tuple({', '.join(f'{name} {_json_type(of)}' for name, of in structure.items())})"
    return _type(exp.DataType.build(structure, dialect="duckdb"))
