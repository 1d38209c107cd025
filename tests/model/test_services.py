import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline.model.services import SEVERAL, Declared, Learned, Service, ServiceMap


def known(*keys, calls=(), addresses=None, declared=(), mentions=()):
    learned = Learned(dict.fromkeys(keys, 1), {}, addresses or {}, dict.fromkeys(mentions, 1))
    for caller, callee in calls:
        learned.calls.setdefault(caller, {})[callee] = 1
    return ServiceMap(learned, declared)


@pytest.mark.parametrize(
    "key",
    [
        *("checkout", "Checkout", "shop/checkout", "acme/checkout", "Acme/Checkout"),
        *("checkout-7d9f8b6c5d-x2k4j", "checkout-x2k4j", "checkout-29031840-x2k4j"),
        *("shop/checkout-7d9f8b6c5d-x2k4j", "shop-checkout-1", "/shop_checkout_1"),
        *("checkout:8080", "checkout.shop", "checkout.shop.svc"),
        *("checkout.shop.svc.cluster.local:8080", "checkout-0.checkout.shop.svc.cluster.local"),
    ],
)
def test_a_service_is_found_under_each_shape_of_its_name(key):
    assert known("checkout", "shop/checkout").known_name(key) == "checkout"


@pytest.mark.parametrize(
    "key",
    [
        *("checkout-worker", "checkout-v2", "checkout-https", "checkout-1", "checkout2"),
        *("checkout.com", "api.checkout.com", "/checkout", "shop/checkout/v2", "check", ""),
    ],
)
def test_a_name_that_only_looks_alike_is_another_service(key):
    assert known("checkout", "shop/checkout").name_of(key) == key


@pytest.mark.parametrize("keys", [(), ("customer",), ("customer", "customer-1", "customer-2")])
def test_numbered_entities_stay_apart(keys):
    services = known(*keys)
    assert not services.resolve("customer-1").is_same(services.resolve("customer-2"))


def test_a_label_says_that_a_key_is_a_pod():
    services = ServiceMap()
    assert services.resolve("kafka-0", {"pod": "kafka-0"}) == Service("kafka")
    by_namespace = {"namespace": "shop", "pod": "cart-7d9f8b6c5d-x2k4j"}
    assert services.resolve("shop", by_namespace) == Service("cart", namespace="shop")
    assert services.resolve("shop", by_namespace | {"service": "shop"}).name == "shop"


def test_learning_a_key_does_not_rename_its_service():
    for key in ("shop/checkout", "checkout-7d9f8b6c5d-x2k4j", "checkout.shop.svc"):
        assert ServiceMap().resolve(key) == known(key).resolve(key)


def test_an_ambiguous_name_is_refused_until_a_label_decides():
    services = known("shop/api", "billing/api")
    assert services.names == {"shop/api", "billing/api"}
    for key in ("api", "api-7d9f8b6c5d-x2k4j", "acme/api", "api:80"):
        assert services.known_name(key) is None
    assert services.resolve("api", {"namespace": "billing"}).name == "billing/api"
    assert services.name_of("api.shop.svc") == "shop/api"
    assert known("db", "eu-db-1", "us-db-1").names == {"db", "eu/db", "us/db"}


def test_dependencies_of_one_name_in_two_namespaces_stay_apart():
    services = known("web", calls=[("web", "redis.a.svc:6379"), ("web", "redis.b.svc:6379")])
    assert services.calls == {"web": {"a/redis", "b/redis"}}


def test_nothing_matches_across_environments_or_namespaces():
    resolve = known("checkout").resolve
    prod = resolve("checkout", {"env": "Production", "namespace": "shop"})
    assert prod.is_same(resolve("shop/checkout", {"environment": "prod"}))
    assert prod.is_same(resolve("checkout"))
    assert prod.is_same(resolve("acme/checkout", {"repo": "acme/checkout"}))
    assert not prod.is_same(resolve("checkout", {"env": "staging"}))
    assert not prod.is_same(resolve("billing/checkout"))
    assert not resolve("checkout", {"env": "prod"}).is_beside(resolve("staging/checkout"))


def test_an_alias_wins_over_shapes_and_addresses():
    aliases = ("acme/shop-api", "co", "10.0.0.7", "legacy/cart")
    services = known(
        *("co", "cart", "shop/cart", "legacy/cart"),
        addresses={"10.0.0.7": "cart"},
        declared=[Declared("checkout", aliases)],
    )
    for key in (*aliases, "co:8080", "co-7d9f8b6c5d-x2k4j"):
        assert services.resolve(key) == Service("checkout")
    assert services.names == services.reporting == {"checkout", "cart"}


def test_a_declared_name_is_kept_as_it_is_written():
    declared = [Declared("shop/cart"), Declared("Mail"), Declared("mail"), Declared("db:5432")]
    services = known("cart", "db", declared=declared)
    assert services.names == {"shop/cart", "Mail", "mail", "db", "db:5432"}
    assert services.keys_of("shop/cart") == ["shop/cart", "cart"]


def test_an_address_matches_only_exactly():
    services = known("web", addresses={"localhost": "web", "gateway": SEVERAL})
    assert services.known_name("localhost") == "web"
    assert services.known_name("localhost:5432") is services.known_name("gateway") is None
    newer = Learned(addresses={"gateway": "web"})
    assert services.with_learned(newer).known_name("gateway") is None


def test_a_repository_names_a_known_service_and_makes_none():
    services = known("cart", mentions=["acme/cart", "acme/handbook"])
    assert (services.names, services.keys_of("cart")) == ({"cart"}, ["cart", "acme/cart"])


def test_an_alias_for_a_repository_covers_the_key_of_its_events():
    declared = [Declared("cart", ("acme/basket",))]
    assert known(declared=declared).resolve("basket", {"repo": "acme/basket"}) == Service("cart")
    assert "basket" in known(declared=declared, mentions=["acme/basket"]).keys_of("cart")
    assert known("basket", declared=declared, mentions=["acme/basket"]).name_of("basket") != "cart"


def test_what_lies_below_follows_learned_and_declared_calls_through_cycles():
    calls = [("web", "shop/cart"), ("cart", "web"), ("cart", "cart:80")]
    services = known("web", "cart", calls=calls, declared=[Declared("cart", depends_on=("db",))])
    assert services.calls == {"web": {"cart"}, "cart": {"web", "db"}}
    assert services.below("web") == {"cart", "db"}
    assert services.below("web", declared=True) == set()


KEYS = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "a/", "b/", "a-", "/"]),
    st.sampled_from(["api", "Api", "db"]),
    st.sampled_from(["", "", "-1", ":80", ".a", ".b.svc", "-x2k4j", "-7d9f8b6c5d-x2k4j"]),
)


@given(st.lists(KEYS, max_size=6), st.sets(KEYS, max_size=2))
def test_each_key_belongs_to_one_service_whose_name_stands_for_itself(keys, declared):
    services = known(*keys, declared=[Declared(name) for name in declared])
    assert declared <= services.names
    for key in keys:
        name = services.resolve(key).name
        assert services.name_of(key) == services.resolve(name).name == name
        assert [one for one in services.names if key in services.keys_of(one)] == [name]
