import csv
import json

from matplotlib.figure import Figure
from playwright.sync_api import expect

from tests.browser.driver import open_offline

TRANSPARENT = "rgba(0, 0, 0, 0)"
NOTE = "Please send the 12 desk lamps to Nora Quist by 9 May. Her number is 555-0142."
FIELDS = "recipient, quantity: number, deadline, phone, email"
FILLED = {
    "recipient": "Nora Quist",
    "quantity": 12,
    "deadline": "9 May",
    "phone": "555-0142",
    "email": None,
}


def test_real_own_fields_fill_at_once_point_into_the_text_and_race(open_tab, browser, tmp_path):
    tab = open_tab("extract")
    (tmp_path / "note.txt").write_text(NOTE)
    tab.part("#document-upload").set_input_files(tmp_path / "note.txt")
    expect(tab.prompt).to_have_value(NOTE)
    tab.ask()
    expect(tab.notice).to_contain_text("“Fields” is still that of the example")
    tab.set(fields=FIELDS)
    tab.ask()
    assert json.loads(tab.export("JSON", tmp_path).read_bytes()) == FILLED
    assert int(tab.figure("passes")) <= 3
    tab.canvas.locator(".field").first.hover()
    assert "".join(tab.player.locator("[data-lit]").all_text_contents()) == " Nora Quist"
    assert "".join(tab.player.locator("[data-lit] .letters").all_text_contents()) == "NoraQuist"
    expect(tab.player.locator("[data-lit]").first).to_have_css("background-color", TRANSPARENT)
    with open_offline(browser, tab.export("HTML", tmp_path)) as page:
        expect(page.locator(".details table.fields")).to_contain_text("Nora Quist")

    tab.ask(button="#race")
    expect(tab.player.locator(".baseline table.fields")).to_be_visible()
    expect(tab.details).to_contain_text("Not all of the lead is diffusion")
    tab.set(fields="total: money")
    tab.start()
    expect(tab.notice).to_contain_text("unknown kind 'money'")


def test_real_a_file_becomes_a_table_in_which_text_stays_text(open_tab, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"id,notes\n1,{NOTE}\n2,=1+1 <b>Call Ivo Lund.</b>\n")
    tab = open_tab("extract")
    tab.set(fields=FIELDS)
    tab.part("#table-upload").set_input_files(path)
    table = tab.part("#table")
    table.get_by_label("Which column holds the documents?").select_option("notes")
    expect(table).to_contain_text("Finished: 2 of 2 documents")
    tab.page.reload()
    expect(table).to_contain_text("<b>Call Ivo Lund.</b>")
    with tab.page.expect_download() as started:
        table.get_by_role("link", name="↓ CSV").click()
    with started.value.path().open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["recipient"], first["quantity"], first["email"]) == ("Nora Quist", "12", "")
    assert second["notes"].startswith("'=1+1")


def test_real_a_pdf_is_dropped_on_the_box_and_the_main_stop_stops_a_table(open_tab, tmp_path):
    figure = Figure()
    figure.text(0.1, 0.5, "Owed 731")
    figure.savefig(tmp_path / "a.pdf")
    tab = open_tab("extract")
    dropped = tab.page.evaluate_handle(
        """(bytes) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], "a.pdf"));
            return transfer;
        }""",
        list((tmp_path / "a.pdf").read_bytes()),
    )
    tab.prompt.dispatch_event("drop", {"dataTransfer": dropped})
    expect(tab.prompt).to_have_value("Owed 731")

    (tmp_path / "many.txt").write_text("".join(f"{n}. {NOTE}\n" for n in range(2000)))
    tab.part("#table-upload").set_input_files(tmp_path / "many.txt")
    expect(tab.part("#table tr").nth(1)).to_be_visible()
    tab.part("#stop").click()
    expect(tab.part("#table h3")).to_contain_text("Stopped")
    tab.page.reload()
    expect(tab.part("#table tr").nth(1)).to_contain_text("Nora Quist")
