"""What a person does on one tab of the page."""

PATIENCE_MS = 180_000
MODES = {None: "chat", "Code": "code", "Maths": "math", "Writing": "writing", "Sudoku": "sudoku"}
MODES["Extract"] = "extract"
PREFIXES = dict.fromkeys(MODES, "") | {"Conversation": "chat-"}


class Tab:
    def __init__(self, page, name):
        self.page, self.prefix = page, PREFIXES.get(name, f"{name}-".lower())
        page.wait_for_selector(".playground[data-mode]", state="attached")
        if name not in MODES:
            page.get_by_role("tab", name=name).click()
        if name in ("Saved", "Models"):
            page.locator("#library-view").get_by_label(name).check()
        self.player = self.part("player", ".player")
        self.canvas = self.part("player", ".canvas")
        self.scrubber = self.part("player", "input.scrubber")
        self.answer = self.part("answer", ".answer")
        self.prompt = self.part("prompt", "textarea")
        self.notice = self.part("notice")

    def part(self, name, inside=""):
        return self.page.locator(f"#{self.prefix}{name} {inside}")

    def charts(self, name="charts"):
        """They are drawn once they come into view."""
        self.part(name, ".charts:not([data-empty])").scroll_into_view_if_needed()
        return self.part(name)

    def choose(self, label, mode):
        self.part("mode").get_by_label(label).check()
        self.page.wait_for_selector(f".moded[data-mode={mode}]:has(#{self.prefix}mode)")

    def set(self, **values):
        for name, value in values.items():
            box = self.unfolded(name.replace("_", "-"), ":is(input[type=number], textarea)")
            box.fill(str(value))
            box.blur()

    def unfolded(self, name, inside="input"):
        control = self.part(name, inside)
        if name not in ("steps", "creativity", "fields") and not control.is_visible():
            for label in ("Advanced", "More settings"):
                fold = self.page.get_by_role("button", name=label)
                if "open" not in fold.get_attribute("class").split():
                    fold.click()
            control.hover()  # waits until the panel has come to rest
        return control

    def start(self, prompt=None):
        if prompt is not None:
            self.prompt.fill(prompt)
        self.part("generate").click()

    def finish(self, action):
        """Does `action`, waits for the new answer, and returns its source."""
        self.answer.evaluate_all("cards => cards.forEach(card => card.dataset.old = '')")
        action()
        self.part("answer", ".answer:not([data-old])").wait_for()
        return self.copy(self.answer.get_by_role("button", name="Copy", exact=True))

    def copy(self, control):
        """The page confirms a copy too briefly to poll for on a busy machine."""
        control.evaluate(
            """node => {
                node.confirmed = false;
                new MutationObserver(() => {
                    node.confirmed ||= node.matches(".copied, [aria-label=Copied]");
                }).observe(node, { attributes: true });
            }"""
        )
        handle = control.element_handle()
        control.click()
        self.page.wait_for_function("node => node.confirmed", arg=handle, polling=50)
        return self.clipboard()

    def ask(self, prompt=None):
        return self.finish(lambda: self.start(prompt))

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def wait_for_step(self, step):
        handle = self.scrubber.element_handle()
        self.page.wait_for_function(f"input => +input.max >= {step}", arg=handle, polling=50)

    def step(self):
        return int(self.scrubber.input_value())

    def figure(self, name):
        return self.player.locator(f"[data-figure={name}]").text_content()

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


def download(tab, scope, label, folder):
    with tab.page.expect_download() as started:
        scope.get_by_role("link", name=f"↓ {label}").click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def open_offline(browser, path, ready="input.scrubber:enabled"):
    page = browser.new_context(offline=True).new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: requests.append(f"error: {error}"))
    page.goto(path.as_uri())
    page.locator(ready).first.wait_for()
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    return page
