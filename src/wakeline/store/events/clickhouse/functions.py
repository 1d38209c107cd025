"""DuckDB's functions and types in ClickHouse's words, with the same results.

A query that uses one which is not listed here is refused, so nothing differs unnoticed.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

TYPES = {
    "BOOLEAN": "Bool",
    "INT": "Int32",
    "BIGINT": "Int64",
    "UBIGINT": "UInt64",
    "INT128": "Int128",
    "DOUBLE": "Float64",
    "TEXT": "String",
}

_SAME = ("abs", "coalesce", "floor", "greatest", "least", "nullif", "printf", "round")
# In ClickHouse a dot also matches a line break, unless the pattern says otherwise.
_PATTERN = "concat('(?-s)', {1})"

# `{0}` is the first argument, and `{all}` is all of them.
FUNCTIONS = {name: name + "({all})" for name in _SAME} | {
    "array_to_string": "arrayStringConcat({0}, {1})",
    "cardinality": "length({0})",
    "chr": "char({0})",
    "concat_ws": "arrayStringConcat([{rest}], {0})",
    "contains": "(position({0}, {1}) > 0)",
    "flatten": "arrayFlatten({0})",
    "hash": "cityHash64(tuple({all}))",
    "left": "leftUTF8({0}, {1})",
    "length": "toInt64(lengthUTF8({0}))",
    "list_append": "arrayPushBack({0}, {1})",
    "list_concat": "arrayConcat({all})",
    "list_contains": "has({0}, {1})",
    "list_distinct": "arrayDistinct({0})",
    "list_filter": "arrayFilter({1}, {0})",
    "list_sort": "arraySort({0})",
    "lower": "lowerUTF8({0})",
    "map": "mapFromArrays({0}, arrayMap(one -> toNullable(one), {1}))",
    "map_entries": "arrayZip(mapKeys({0}), mapValues({0}))",
    "map_from_entries": "mapFromArrays(tupleElement({0}, 1), tupleElement({0}, 2))",
    "map_keys": "mapKeys({0})",
    "map_values": "mapValues({0})",
    "md5_number_upper": "reinterpretAsUInt64(MD5({0}))",
    "range": "arrayMap(one -> toInt64(one), range({not_null}))",
    "regexp_extract": f"regexpExtract({{0}}, {_PATTERN}, {{2}})",
    "regexp_matches": f"match({{0}}, {_PATTERN})",
    "regexp_replace": f"replaceRegexpAll({{0}}, {_PATTERN}, {{2}})",
    "replace": "replaceAll({0}, {1}, {2})",
    "starts_with": "startsWith({0}, {1})",
    "strlen": "toInt64(length({0}))",
    "unnest": "arrayJoin({0})",
}


class Aggregate(NamedTuple):
    name: str
    arguments: str = "{all}"
    parameters: str = ""
    result: str = "{}"
    null_if_empty: bool = False  # ClickHouse would give a zero


_COUNTED = "toInt64({})"  # as unsigned numbers mix with no others
_AGGREGATES = {
    "arg_max": Aggregate("argMax", null_if_empty=True),
    "arg_min": Aggregate("argMin", null_if_empty=True),
    "avg": Aggregate("avg", null_if_empty=True),
    "bit_or": Aggregate("groupBitOr", null_if_empty=True),
    "bool_and": Aggregate("min", result="toBool({})", null_if_empty=True),
    "bool_or": Aggregate("max", result="toBool({})", null_if_empty=True),
    "count": Aggregate("count", result=_COUNTED),
    "count_distinct": Aggregate("uniqExact", result=_COUNTED),
    "fsum": Aggregate("sumKahan", null_if_empty=True),
    "lag": Aggregate("lag", "toNullable({0})"),
    "lead": Aggregate("lead", "toNullable({0})"),
    "list": Aggregate("groupArray"),
    "list_in_order": Aggregate("groupArray", result="arraySort({})"),
    "max": Aggregate("max", null_if_empty=True),
    "min": Aggregate("min", null_if_empty=True),
    "rank": Aggregate("rank", result=_COUNTED),
    "row_number": Aggregate("row_number", result=_COUNTED),
    "sum": Aggregate("sum", null_if_empty=True),
}


def aggregate(name: str, arguments: Sequence[str]) -> Aggregate | None:
    if name == "max" and len(arguments) == 2:
        return Aggregate(
            "groupArraySorted", "-({0})", f"({arguments[1]})", "arrayMap(one -> -one, {})"
        )
    if name == "quantile_disc":
        # The nearest rank. The nudge keeps 100 * 0.07, which is just over 7, from rounding up.
        levels = ", ".join(f"{level} - 1e-13" for level in arguments[1].strip("[]").split(","))
        is_one = not arguments[1].startswith("[")
        function = "quantileExactWeighted" if is_one else "quantilesExactWeighted"
        return Aggregate(function, "{0}, 1", f"({levels})", null_if_empty=is_one)
    return _AGGREGATES.get(name)


def filled(template: str, arguments: Sequence[str]) -> str:
    return template.format(
        *arguments,
        all=", ".join(arguments),
        rest=", ".join(arguments[1:]),
        not_null=", ".join(f"assumeNotNull({argument})" for argument in arguments),
    )


def replaced(text: str, pattern: str, rewrite: str) -> str:
    """For a user's pattern, which may match nothing at all, as `.*` does at the end of a text.

    ClickHouse, unlike RE2, also replaces an empty match right after another match, and one between
    the bytes of a character. So each is marked with bytes that UTF-8 lacks, and those are undone.
    """
    start, middle, end = r"'\xFD'", r"'\xFE'", r"'\xFF'"
    marking = rf"concat({start}, '\\0', {middle}, {rewrite}, {end})"
    marked = filled(FUNCTIONS["regexp_replace"], [f"assumeNotNull({text})", pattern, marking])
    pieces = f"splitByString({start}, {marked})"
    rest = f"substring(piece, position(piece, {end}) + 1)"
    is_stray = f"""startsWith(piece, {middle})
        AND (endsWith(previous, {end}) OR bitAnd(reinterpretAsUInt8({rest}), 192) = 128)"""
    kept = f"replaceAll(substring(piece, position(piece, {middle}) + 1), {end}, '')"
    each = f"(piece, previous) -> if({is_stray}, {rest}, {kept})"
    joined = f"arrayStringConcat(arrayMap({each}, {pieces}, arrayShiftRight({pieces}, 1)))"
    return f"if({text} IS NULL, NULL, {joined})"


def text_as_number(text: str) -> str:
    """DuckDB allows spaces around a number, and underscores between its digits."""
    plain = rf"replaceRegexpAll({text}, '^\\s+|\\s+$|(\\d)_(\\d)', '\\1\\2')"
    return f"toFloat64OrNull({plain})"


def json_text(document: str, keys: Sequence[str], bind: Callable[[str], str]) -> str:
    """The value at the end of a chain of keys, as text. Digits may also index a list."""
    path: list[str] = []
    for key in keys:
        if key.isascii() and key.isdigit() and len(key) < 10:
            # A step is a name or an index for all rows alike, so both are taken.
            inner = ", ".join([document, *path])
            by_name, by_index = f"{inner}, {bind(key)}", f"{inner}, {int(key) + 1}"
            document = (
                f"if(JSONType({inner}) = 'Array', "
                f"JSONExtractRaw({by_index}), JSONExtractRaw({by_name}))"
            )
            path = []
        else:
            path.append(bind(key))
    place = ", ".join([document, *path])
    text = f"JSONExtract({place}, 'Nullable(String)')"
    # ClickHouse writes 2.0 as 2.
    is_whole = rf"match({text}, '^-?\\d+$') AND JSONType({place}) = 'Double'"
    return f"if({is_whole}, concat({text}, '.0'), {text})"
