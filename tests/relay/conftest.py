import pytest

from tests.support.catalog import Catalog
from tests.support.relay import Host, stop_relay


@pytest.fixture
def make_host(tmp_path, airflow_home):
    hosts = []

    def make(name="host", **config):
        hosts.append(Host(tmp_path / name, **config))
        return hosts[-1]

    yield make
    for host in hosts:
        host.stop()
    stop_relay(airflow_home / "lineage")


@pytest.fixture
def host(make_host):
    return make_host()


@pytest.fixture
def catalog():
    with Catalog() as running:
        yield running
