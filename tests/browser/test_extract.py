import csv
import json

from playwright.sync_api import expect

from mercury_ui.page.parts.modes import examples_for
from tests.browser.driver import download, open_offline

NOTE = "Please send the 12 desk lamps to Nora Quist by 9 May. Her number is 555-0142."
FIELDS = "recipient, quantity: number, deadline, phone, email"
FILLED = {
    "recipient": "Nora Quist",
    "quantity": 12,
    "deadline": "9 May",
    "phone": "555-0142",
    "email": None,
}


def test_real_own_fields_fill_at_once_and_point_into_the_text(open_tab, browser, tmp_path):
    tab = open_tab("Extract")
    tab.set(fields=FIELDS)
    assert json.loads(tab.ask(NOTE)) == FILLED
    assert int(tab.figure("passes")) <= 3
    tab.canvas.locator(".field").first.hover()
    assert "".join(tab.player.locator("[data-lit]").all_text_contents()) == " Nora Quist"
    page = open_offline(browser, download(tab, tab.answer, "HTML", tmp_path))
    expect(page.locator("table.fields")).to_contain_text("Nora Quist")

    tab.set(fields="total: money")
    tab.start()
    expect(tab.notice).to_contain_text("unknown kind 'money'")


def test_real_a_file_becomes_a_table_in_which_text_stays_text(open_tab, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"id,notes\n1,{NOTE}\n2,=1+1 <b>Call Ivo Lund.</b>\n")
    tab = open_tab("Extract")
    tab.set(fields=FIELDS)
    with tab.page.expect_file_chooser() as chooser:
        tab.part("table-upload").click()
    chooser.value.set_files(path)
    table = tab.part("table")
    table.get_by_label("Which column holds the documents?").select_option("notes")
    expect(table).to_contain_text("Finished: 2 of 2 documents")
    tab.page.reload()
    expect(table).to_contain_text("<b>Call Ivo Lund.</b>")
    with download(tab, table, "CSV", tmp_path).open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["recipient"], first["quantity"], first["email"]) == ("Nora Quist", "12", "")
    assert second["notes"].startswith("'=1+1")


def test_real_the_race_shows_both_tables_and_what_the_lead_is_made_of(open_tab):
    tab = open_tab("Compare")
    tab.choose("Extract", "extract")
    expect(tab.prompt).to_have_value(examples_for("extract")["Email"].prompt)
    tab.set(fields=FIELDS)
    tab.start(NOTE)
    expect(tab.part("result", "table.fields")).to_have_count(2)
    expect(tab.part("result")).to_contain_text("Not all of the lead is diffusion")
    expect(tab.part("headline")).to_contain_text("times as fast")
