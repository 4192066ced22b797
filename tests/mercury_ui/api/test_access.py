import httpx
import openai
import pytest

from engine import PlaygroundError
from mercury_ui.page.app import create_app
from mercury_ui.server.access import Access, access_for
from mercury_ui.server.choice import Choice
from mercury_ui.server.host import Host
from tests.serving import serve
from tests.tiny import FIXTURES

PAGE_ROUTES = ("/", "/config", "/saved/0123456789abcdef0123.json", "/mercury-assets/page/dom.js")


def test_another_host_needs_a_key_and_a_login_or_a_waiver(monkeypatch):
    monkeypatch.delenv("MERCURY_LOGIN", raising=False)
    monkeypatch.setenv("MERCURY_API_KEY", "k")
    assert not any(access_for(host).restricted for host in ("127.0.0.1", "localhost", "::1"))
    for host in ("0.0.0.0", "", "::", "box.lan"):
        with pytest.raises(PlaygroundError, match=r"MERCURY_LOGIN.*--no-auth"):
            access_for(host)
    assert access_for("0.0.0.0", waived=True).restricted
    monkeypatch.setenv("MERCURY_LOGIN", "ada:")
    with pytest.raises(PlaygroundError, match="USER:PASSWORD"):
        access_for("0.0.0.0")
    monkeypatch.setenv("MERCURY_LOGIN", "ada:pw")
    assert not access_for("0.0.0.0").restricted


def test_the_key_guards_the_api_and_the_login_all_the_rest(host):
    with serve(create_app(host, Access("secret-key", "ada:pä:ss", local=False))) as url:
        assert openai.OpenAI(base_url=f"{url}/v1", api_key="secret-key").models.list().data
        with pytest.raises(openai.AuthenticationError, match="key is missing or wrong"):
            openai.OpenAI(base_url=f"{url}/v1", api_key="secret-kez").models.list()
        assert httpx.get(f"{url}/v1/models", auth=("ada", "pä:ss")).status_code == 401
        for route in PAGE_ROUTES:
            assert httpx.get(url + route).status_code == 401
            assert httpx.get(url + route, auth=("ada", "wrong")).status_code == 401
            reply = httpx.get(url + route, auth=("ada", "pä:ss"), timeout=60)
            assert reply.status_code in (200, 404)
            assert "secret-key" not in reply.text
        assert httpx.get(f"{url}/health").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_a_page_from_elsewhere_cannot_drive_the_server(url, headers):
    for route in ("/v1/completions", "/gradio_api/queue/join"):
        assert httpx.post(url + route, json={"prompt": "a"}, headers=headers).status_code == 403
    assert httpx.get(f"{url}/config", headers=headers).status_code == 403


def test_the_page_itself_and_links_to_it_are_let_in(url):
    for headers in (
        {"Origin": url},
        {"Host": "[::1]:80"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ):
        assert httpx.get(f"{url}/health", headers=headers).status_code == 200


@pytest.mark.parametrize("name", [str(FIXTURES / "llada"), "/no/such/folder", "nobody/nothing"])
def test_visitors_to_an_open_server_load_no_folder_and_start_no_download(tiny, host, name):
    public = Host(tiny, host.worker, restricted=True)
    with pytest.raises(PlaygroundError, match="cannot load folders or start downloads"):
        public.fetch(Choice(name), print)
    with pytest.raises(PlaygroundError, match="cannot load folders or start downloads"):
        public.rival(tiny, name, print)


def test_a_visitor_cannot_name_an_endpoint(tiny, host, url):
    with pytest.raises(PlaygroundError, match="is no URL"):
        host.rival(tiny, f"{url}/v1", print)
