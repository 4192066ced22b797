"""A server with a login and a key, whose endpoint is its own API."""

from playwright.sync_api import expect

from engine.models.remote import Endpoint
from mercury_ui.page.app import create_app
from mercury_ui.server.access import Access
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.browser.driver import Tab
from tests.serving import serve

KEY = "sk-never-in-the-browser"


def test_a_race_against_an_endpoint_behind_a_login(browser, served_model, dictate, monkeypatch):
    monkeypatch.setenv("MERCURY_KEY_TWIN", KEY)
    dictate("The same words from both lanes.")
    with Worker() as worker:
        host = Host(served_model, worker, {"twin": None})
        with serve(create_app(host, Access(KEY, "ada:secret"), "chat")) as url:
            host.endpoints["twin"] = Endpoint("twin", f"{url}/v1")
            context = browser.new_context(
                http_credentials={"username": "ada", "password": "secret"}
            )
            page = context.new_page()
            page.goto(url)
            tab = Tab(page, "Compare")
            page.get_by_role("button", name="Endpoint twin").click()
            expect(tab.part("baseline", "input")).to_have_value("twin")
            tab.start()
            card = tab.part("result", ".result")
            expect(card).to_contain_text("The answers are identical")
            expect(card).to_contain_text("Its time includes the network")
            expect(tab.player.locator(".baseline [data-figure=passes]")).to_have_text("–")
            link = card.get_by_role("link", name="↓ JSON").get_attribute("href")
            for text in (page.content(), context.request.get(url + link).text()):
                assert "twin" in text
                assert KEY not in text
            context.close()
