import pytest

from tests.rota import Rota
from tests.slack import TRIAGE, FakeSlack


@pytest.fixture
def slack():
    with FakeSlack([TRIAGE, "#ads", "#pager"]) as fake:
        yield fake


@pytest.fixture
def rota(tmp_path, slack):
    rota = Rota(str(tmp_path / "state.db"), slack)
    yield rota
    rota.store.close()
