"""What a person does on the page."""

import os

# A busy machine needs minutes. Set it lower to see a failure sooner.
PATIENCE_MS = int(os.environ.get("MERCURY_PATIENCE_MS", "180000"))
PROJECTOR = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
PRECEDES = 2  # a bit of the DOM's compareDocumentPosition
HAS_FOCUS = "document.activeElement !== document.body && document.activeElement.checkVisibility()"


class Tab:
    def __init__(self, page):
        self.page, self.part = page, page.locator
        self.player, self.canvas = self.part("#player .player"), self.part("#player .canvas")
        self.scrubber, self.answer = self.part("#player .scrubber"), self.part("#answer .answer")
        self.prompt, self.notice = self.part("#prompt textarea"), self.part("#notice")
        self.details = self.part(".under-stage .details")
        page.wait_for_selector("#model button", state="attached")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, mode):
        self.part(f"#mode [value={mode}]").check()
        self.wait()

    def turn_to(self, tab, shelf=None):
        self.page.get_by_role("tab", name=tab).click()
        if shelf:
            self.part("#library-view").get_by_label(shelf).check()

    def control(self, name):
        return self.part(f".studio:visible .side [name={name}]")

    def set(self, **values):
        for name, value in values.items():
            if not self.control(name).is_visible():
                self.part(".studio:visible .settings summary").click()
            if self.control(name).evaluate("node => node.matches('select')"):
                self.control(name).select_option(value)
            else:
                self.control(name).fill(str(value))

    def wait(self):
        """Until the server has answered all that was asked."""
        self.page.wait_for_function("!document.querySelector('[data-busy]')", polling=50)

    def start(self, prompt=None, button="#generate"):
        if prompt is not None:
            self.prompt.fill(prompt)
        self.part(button).click()

    def finish(self, action):
        """Does `action`, waits for the new answer, and returns the text that Copy would give."""
        self.answer.evaluate_all("cards => cards.forEach(card => card.dataset.old = '')")
        action()
        self.part("#answer .answer:not([data-old])").wait_for()
        self.wait()
        return self.answer.get_attribute("data-source")

    def ask(self, prompt=None, button="#generate"):
        return self.finish(lambda: self.start(prompt, button))

    def follow_up(self, message):
        self.part("#follow-up").fill(message)
        return self.finish(lambda: self.part("#follow-up").press("Enter"))

    def pick(self, menu, item, scope=None):
        """Chooses an item of a menu, by the start of its text."""
        (scope or self.page).get_by_role("button", name=menu, exact=True).click()
        self.part(f".menu:popover-open :is(a, button):text-matches('^{item}')").first.click()

    def tab_to(self, target):
        """Moves the focus there with the Tab key alone."""
        target.wait_for(state="attached")
        for _ in range(200):
            place = target.evaluate("node => document.activeElement.compareDocumentPosition(node)")
            if not place:
                return
            self.page.keyboard.press("Shift+Tab" if place & PRECEDES else "Tab")
        raise AssertionError(f"Tab never reaches {target}")

    def press(self, target, key="Enter"):
        """Reaches a control, or a button by its name, and presses a key. The focus must survive."""
        self.tab_to(self.button(target).first if isinstance(target, str) else target)
        self.page.keyboard.press(key)
        self.wait()
        self.page.wait_for_function(HAS_FOCUS, polling=50)

    def export(self, item, folder, scope=None):
        with self.page.expect_download() as started:
            self.pick("Export", item, scope)
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path

    def charts(self):
        """They are drawn once they come into view."""
        self.details.locator("summary").click()
        (charts := self.details.locator(".charts")).scroll_into_view_if_needed()
        return charts

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def wait_for_step(self, step):
        script = f"document.querySelector('#player .scrubber').max >= {step}"
        self.page.wait_for_function(script, polling=50)

    def figure(self, name):
        return self.player.locator(f"[data-figure={name}]").first.text_content()

    def every_frame(self):
        """Each frame's tokens, as drawn."""
        return self.player.evaluate(
            """player => {
                const scrubber = player.querySelector("input.scrubber");
                return Array.from({ length: +scrubber.max + 1 }, (_, step) => {
                    scrubber.value = step;
                    scrubber.dispatchEvent(new Event("input"));
                    return [...player.querySelector(".canvas").children].map((node) => ({
                        state: node.classList[1], text: node.textContent, was: node.dataset.was,
                        place: [node.offsetLeft, node.offsetTop],
                    }));
                });
            }"""
        )

    def controls_in_view(self):
        return self.page.evaluate(
            """[...document.querySelectorAll(
                "button, input, select, textarea, summary, a[href], [role=listbox]"
            )].filter((node) => {
                const { top, bottom } = node.getBoundingClientRect();
                // A switch's radio button is transparent, and its label shows it.
                const isSeen = node.checkVisibility({ opacityProperty: node.type !== "radio" });
                return isSeen && bottom > 0 && top < innerHeight;
            }).length"""
        )

    def smallest_type(self):
        return self.page.evaluate(
            """Math.min(...[...document.querySelectorAll(".mp *")]
                .filter((node) => node.checkVisibility())
                .filter((node) => [...node.childNodes].some((child) => child.data?.trim()))
                .map((node) => parseFloat(getComputedStyle(node).fontSize)))"""
        )


def open_offline(browser, path, ready="input.scrubber:enabled"):
    page = browser.new_page(offline=True, reduced_motion="reduce", **PROJECTOR)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: requests.append(f"error: {error}"))
    page.goto(path.as_uri())
    page.locator(ready).first.wait_for()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    return page
