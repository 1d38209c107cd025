import pytest

from wakeline.connectors.conventions import entity_labels, key_of, level_of

KSM = {"job": "kube-state-metrics", "service": "prom-kube-state-metrics", "namespace": "shop"}


@pytest.mark.parametrize(
    ("tags", "key"),
    [
        ({"namespace": "shop", "job": "api", "service": "cart"}, "cart"),
        ({"service": "", "job": "api", "instance": "10.0.0.1:80"}, "api"),
        (KSM | {"deployment": "cart", "container": "kube-state-metrics"}, "cart"),
        (KSM | {"instance": "10.0.0.1:8080"}, "shop"),
        ({"job": "node-exporter", "namespace": "monitoring", "instance": "db:9100"}, "db:9100"),
        ({"job": "kubelet"}, "kubelet"),
        ({"service.name": "unknown_service:python", "host.name": "web-1"}, "web-1"),
        ({"team": "pay"}, "unknown"),
    ],
)
def test_the_key_is_the_service_and_never_the_exporter_that_reports_on_it(tags, key):
    assert key_of(tags) == key


def test_each_senders_names_become_the_shared_ones():
    tags = {"app": "cart", "environment": "prod", "release": "1.2", "server_name": "web-1"}
    labels = {"service": "cart", "env": "prod", "version": "1.2", "host": "web-1"}
    assert entity_labels(tags | {"team": "pay"}) == labels


def test_levels_have_one_spelling():
    words = ("WARNING", "Error2", "crit", "trace", "GET")
    assert [level_of(word) for word in words] == ["warn", "error", "fatal", "debug", None]


def test_opentelemetrys_names_are_known_as_loki_spells_them():
    tags = {"k8s_deployment_name": "cart", "deployment_environment_name": "prod", "host_name": "a"}
    assert entity_labels(tags) == {"service": "cart", "env": "prod", "host": "a"}
