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


def test_an_endpoint_behind_a_login_races_and_is_watched_denoising(
    browser, served_model, dictate, monkeypatch
):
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

            page.get_by_role("tab", name="Playground").click()
            first = Tab(page, None)
            first.part("writer", "input").click()
            page.get_by_role("option", name="Endpoint twin").click()
            dictate("So $2 + 2 = 4$, as we know.", guess=lambda at, right: right + (at == 3))
            first.start()
            expect(first.answer).to_contain_text("These are the canvases that twin sent")
            expect(first.answer.locator(".summary")).to_have_text("✓ SymPy confirms 1 equality")
            canvases = ["".join(token["text"] for token in own) for own in first.every_frame()]
            assert canvases[-1] == "So $2 + 2 = 4$, as we know."
            assert not all(map(canvases[-1].startswith, canvases))  # a guess was changed
            expect(first.canvas.locator("[data-sure]")).to_have_count(0)
            context.close()
