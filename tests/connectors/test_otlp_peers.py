import pytest

from tests.support.otlp import Reader, pairs, span


def peer(attributes, kind=3):
    [record] = Reader().items("traces", span(kind=kind, attributes=pairs(attributes)))
    return record.labels.get("peer")


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"server.service.name": "ledger", "server.address": "10.0.0.1"}, "ledger"),
        ({"messaging.system.name": "kafka"}, "kafka"),
        ({"service.peer.name": "ledger", "server.address": "10.0.0.1"}, "ledger"),
        ({"peer.service": "ledger", "http.url": "http://10.0.0.1/"}, "ledger"),
        ({"server.address": "API.Stripe.com", "server.port": 443}, "api.stripe.com"),
        ({"server.address": "cart", "server.port": "8080"}, "cart:8080"),
        ({"server.address": "cart:8080", "server.port": 8080}, "cart:8080"),
        ({"server.address": "cart", "network.peer.port": 3128}, "cart"),
        ({"net.peer.name": "cart", "net.peer.port": 8080}, "cart:8080"),
        ({"net.sock.peer.addr": "10.0.0.1", "net.sock.peer.port": 81}, "10.0.0.1:81"),
        ({"http.url": "http://cart:8080/a?b=c@d", "net.peer.ip": "10.0.0.1"}, "cart:8080"),
        ({"url.full": "https://user:secret@cart/a"}, "cart"),
        ({"url.full": "https://user:se/cret@cart/a"}, None),
        ({"url.full": "http://[::1]:8080/"}, "[::1]:8080"),
        ({"server.address": "::1", "server.port": 8080}, "[::1]:8080"),
        ({"db.system.name": "postgresql", "server.address": "db", "server.port": 5432}, "db:5432"),
        ({"db.system": "redis", "net.peer.name": "localhost"}, "redis@localhost"),
        ({"db.system": "mysql", "server.address": "/run/my.sock"}, "mysql@/run/my.sock"),
        ({"db.system": "sqlite"}, "sqlite"),
        ({"rpc.system": "grpc", "rpc.service": "shop.Cart"}, "shop.Cart"),
        ({"http.method": "GET"}, None),
    ],
)
def test_a_client_span_is_labelled_with_what_it_calls(attributes, expected):
    assert peer(attributes) == expected


def test_only_clients_and_producers_have_a_peer():
    found = [peer({"messaging.system": "kafka"}, kind) for kind in range(6)]
    assert found == [None, None, None, "kafka", "kafka", None]
