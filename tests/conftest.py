import os

import pytest

from tests.support.deployment import Deployment
from tests.support.services import S3, Redis

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def embedded(tmp_path):
    (tmp_path / "embedded").mkdir()
    with Deployment(tmp_path / "embedded") as deployment:
        yield deployment


@pytest.fixture
def fleet(tmp_path, redis_server, s3_server):
    (tmp_path / "fleet").mkdir()
    stores = {"TRAVERSE_REDIS_URL": redis_server.fresh_url(), "TRAVERSE_STORE_URL": s3_server.fresh_url()}
    with Deployment(tmp_path / "fleet", **stores, **s3_server.variables) as deployment:
        yield deployment


@pytest.fixture(params=["embedded", "fleet"])
def either(request):
    return request.getfixturevalue(request.param)
