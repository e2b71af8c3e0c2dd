import pytest

from tests.store.support import Lab


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def shared_lab(request, tmp_path_factory):
    on_postgres = request.param == "postgres"
    url = request.getfixturevalue("postgres").create_database() if on_postgres else None
    made = Lab(tmp_path_factory.mktemp("store"), url)
    yield made
    made.store.close()


@pytest.fixture
def lab(shared_lab):
    """An empty store, on each database."""
    shared_lab.empty()
    return shared_lab


@pytest.fixture(params=["sqlite", "postgres"])
def new_url(request):
    """The store_url of a database with no tables."""
    on_postgres = request.param == "postgres"
    return request.getfixturevalue("postgres").create_database() if on_postgres else None
