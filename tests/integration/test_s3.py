import pytest

from tests.contract import EngineContract
from tests.integration.lakehouses import S3Warehouse


@pytest.fixture
def warehouse(s3_server, tmp_path):
    return S3Warehouse(s3_server, tmp_path)


class TestContract(EngineContract):
    seeds = 1
