from functools import partial

import openai
import pytest

from mercury_ui.page.app import create_app
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests import tiny as tiny_models
from tests.serving import serve


@pytest.fixture(scope="package")
def host(tiny):
    with Worker() as worker:
        yield Host(tiny, worker)


@pytest.fixture(scope="package")
def url(host):
    with serve(create_app(host)) as url:
        yield url


@pytest.fixture
def client(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0) as client:
        yield client


@pytest.fixture
def dictate(monkeypatch, tiny, url):
    return partial(tiny_models.dictate, monkeypatch, tiny)
