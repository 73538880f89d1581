"""Servers shared by the whole run. Each starts when a test first asks for it."""

import pytest

from tests.integration.servers import serve


@pytest.fixture(scope="session")
def bigquery_endpoint():
    """The emulator's URL. Its project is "local"."""
    with pytest.MonkeyPatch.context() as patch, serve("bigquery") as server:
        patch.setenv("NO_GCE_CHECK", "true")
        yield server.endpoint


@pytest.fixture(scope="session")
def trino_server():
    with serve("trino") as server:
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with pytest.MonkeyPatch.context() as patch, serve("s3") as server:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def postgres():
    with serve("postgres") as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database for this test alone."""
    return postgres.new_database()


@pytest.fixture(scope="session")
def kubernetes():
    with serve("kubernetes") as server:
        yield server
