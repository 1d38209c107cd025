"""Values that YAML or another tool's habits would turn into something else."""

import pytest

from wakeline.catalog.variables import escape, expand, variables_in
from wakeline.catalog.yaml_text import YamlText
from wakeline.model.errors import Invalid


async def test_an_unquoted_version_keeps_its_last_zero_and_a_number_stays_one(server):
    await server.apply("""
        sources:
          - name: hook
            connector: webhook
            config:
              labels: [{name: service, field: service, primary: true}, {name: version, field: v}]
        triggers:
          - name: any
            sources: [hook]
            condition: {aggregate: count, predicate: '> 0', window: 1m}
            filters:
              - {field: version, op: in, value: [1.20, 1.10]}
              - {field: load, op: gt, value: 0.50}
        silences: [{match: {version: 1.10}, duration: 1h, reason: Canary}]""")
    await server.send([{"service": v, "v": v, "load": 0.6} for v in ("1.2", "1.20", "1.10")])
    assert await server.fired() == ["1.20"]
    assert YamlText("body: {price: 1.50}").value == {"body": {"price": 1.5}}


@pytest.mark.parametrize(
    "spelling",
    ["${KEY}", "${env:KEY}", "${KEY:-none}", "${env:KEY:-a}", "${KEY-a}", "${KEY:?set it}"],
)
def test_a_variable_may_be_spelled_as_other_tools_do(spelling):
    document = {"credential": f"Bearer {spelling}"}
    assert list(variables_in(spelling)) == ["KEY"]
    assert expand(document, {"KEY": "k"}) == {"credential": "Bearer k"}
    assert expand(escape(document), {}) == document


def test_a_default_stands_in_for_an_unset_variable():
    assert expand(["${ENV:-prod}"], {"ENV": ""}) == ["prod"]


@pytest.mark.parametrize(
    "spelling",
    ["${KEY:-}", "${file:/run/key}", "${ KEY }", "${{ secrets.KEY }}", "$KEY", "$(KEY)", "%KEY%"],
)
def test_a_spelling_that_is_not_filled_is_not_taken_for_the_secret(spelling):
    with pytest.raises(Invalid, match=r"credential: .*\$\{"):
        expand({"credential": f"Bearer {spelling}"}, {})
