import pytest
import yaml

CATALOG = """
projects: [{name: shop}]
services:
  - name: checkout
    aliases: [shop/checkout-api, 42]
    depends_on: payments
    owner: Team Pay
    runbook: https://wiki.example.com/checkout?a=b#c
  - {name: checkout, project: shop, aliases: [shop/checkout-api]}
"""


async def exported(server):
    return (await server.http.get("/api/catalog/export")).text


async def declared(server):
    return [one["name"] for one in await server.get("/api/services") if one["declared"]]


async def test_services_are_imported_exported_and_audited(server):
    applied = await server.apply(CATALOG)
    assert applied["services"] == 2
    assert [one["name"] for one in applied["changes"] if one["kind"] == "service"] == [
        "checkout"
    ] * 2
    await server.restart()
    text = await exported(server)
    assert yaml.safe_load(text)["services"][0] == {
        "name": "checkout",
        "aliases": ["shop/checkout-api", "42"],
        "depends_on": ["payments"],
        "owner": "Team Pay",
        "runbook": "https://wiki.example.com/checkout?a=b#c",
        "project": "Default",
    }
    assert (await server.apply(text, mode="replace"))["changes"] == []
    [change] = (await server.apply(text.replace("Team Pay", "Ops")))["changes"]
    assert "-owner: Team Pay\n+owner: Ops" in change["diff"]
    audit = (await server.http.get("/api/audit?limit=1")).text
    assert all(f'"{word}"' in audit for word in ("service", "checkout", "updated", "owner"))


async def test_replace_deletes_services_only_if_the_document_has_the_section(server):
    await server.apply(CATALOG)
    await server.apply("sources: []", mode="replace")
    assert await declared(server) == ["checkout"] * 2
    await server.apply("services: [{name: cart, aliases: [checkout]}]", mode="replace")
    assert await declared(server) == ["cart"]


async def test_an_alias_moves_in_one_change_and_services_go_with_their_project(server):
    await server.apply(CATALOG)
    await server.apply("services: [{name: cart, aliases: ['42']}, {name: checkout}]")
    assert (await server.get("/api/services/42"))["name"] == "cart"
    await server.call("PUT", "/api/projects/shop", {"name": "store", "objects": []})
    assert "project: store" in await exported(server)
    assert (await server.call("DELETE", "/api/projects/store"))["deleted"] == ["service:checkout"]
    assert await declared(server) == ["cart", "checkout"]


FAULTS = {
    "{name: b, aliases: [x]}": "services[0].aliases: 'x' is also an alias of 'a'",
    "{name: b, aliases: [a]}": "'a' is declared as a service of its own",
    "{name: x}": "services[0].name: 'x' is an alias of 'a'",
    "{name: b}, {name: b, project: Default}": "services[1].name: 'b' is declared twice",
    "{name: b, depends_on: [b]}": "depends_on: 'b' is this service itself",
    "{name: b, runbook: 'javascript:alert(1)'}": "runbook: must be an http or https URL",
    "{name: b, runbook: wiki.example.com/b}": "runbook: must be an http or https URL",
    "{name: b, runbook: 'https://me:pw@wiki/b'}": "runbook: must be an http or https URL",
    "{name: b, alias: [y]}": "line 1: services[0].alias: unknown key; did you mean 'aliases'?",
    "{name: b, aliases: ['']}": "aliases[0]: must be 1 to 128 printable characters",
    "{name: b, project: shpo}": "services[0].project: there is no project 'shpo'",
    "{owner: me}": "services[0].name: is required",
}


async def test_a_fault_is_named_and_changes_nothing(server):
    await server.apply("services: [{name: a, aliases: [x]}]")
    for entries, message in FAULTS.items():
        with pytest.raises(AssertionError, match="400") as refusal:
            await server.apply(f"services: [{entries}]")
        assert message in str(refusal.value)
    assert await declared(server) == ["a"]


async def test_the_api_takes_back_what_it_gave_and_removes_only_the_declaration(server):
    await server.webhook()
    await server.spike("cart")
    path = "/api/services/shop/checkout"
    await server.call("PUT", path, {"aliases": ["cart"], "owner": "Ops"})
    shown = await server.get(path)
    assert (shown["names"], shown["owner"]) == (["shop/checkout", "cart"], "Ops")
    assert (await server.call("PUT", path, shown)).items() <= shown.items()
    for body, field in (({"ownr": "x"}, "ownr"), ({"name": "x"}, "name"), ({"self": 1}, "self")):
        assert (await server.http.put(path, json=body)).json()["field"] == field
    assert (await server.http.put("/api/services/b", json={"aliases": "cart"})).status_code == 400
    await server.call("DELETE", path)
    assert [one["name"] for one in await server.get("/api/services")] == ["cart"]
    assert "declares no service" in (await server.http.delete("/api/services/cart")).text
