"""The user's own tours, through their routes."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from engine.measure.saved import encode_tour, open_saved, open_saved_or_tour
from mercury_ui.cli import main
from mercury_ui.server import library
from mercury_ui.server.tours import fetch_tour, tour_routes
from mercury_ui.views.race import race_explanations
from mercury_ui.views.tour import stock_tour

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.fixture
def client():
    (app := FastAPI()).include_router(tour_routes())
    return TestClient(app)


def test_every_kind_of_recording_is_copied_in_and_can_be_moved_or_removed(client, tmp_path):
    tour_id, kinds = "", ("run-v3", "race-v2", "side-by-side-v1", "sweep-v2")
    recordings = [open_saved(SAMPLES / f"{name}.json") for name in kinds]
    for saved_id in map(library.keep, recordings):
        change = {"action": "add", "tour": tour_id, "saved": saved_id}
        tour_id = client.post("/tours", json=change).json()["id"]
        library.delete(saved_id)
    assert [scene.recording for scene in fetch_tour(tour_id).scenes] == recordings
    assert len(client.get(f"/tours/{tour_id}").json()["scenes"]) == 4

    first, second, *_ = (scene.id for scene in fetch_tour(tour_id).scenes)
    for change in (
        {"action": "move", "scene": first, "by": 2},
        {"action": "remove", "scene": second},
        {"action": "remove", "scene": second},  # a double click
    ):
        client.post("/tours", json=change | {"tour": tour_id})
    assert [s.recording for s in fetch_tour(tour_id).scenes] == [recordings[n] for n in (2, 0, 3)]
    (tmp_path / "mine.json").write_bytes(client.get(f"/tours/{tour_id}.json").content)
    assert main(["export", str(tmp_path / "mine.json"), "--output", str(tmp_path / "a.html")]) == 0


def test_a_stale_change_is_explained_and_the_stock_tour_cannot_be_changed(client):
    tour_id = client.post("/tours", json={"action": "add", "scene": "0"}).json()["id"]
    words = [{"scene": fetch_tour(tour_id).scenes[0].id, "field": "title", "value": "Mine"}]
    client.post("/tours", json={"action": "write", "tour": tour_id, "words": words})
    assert fetch_tour("stock").scenes[0].title != "Mine" == fetch_tour(tour_id).scenes[0].title
    for change, problem in (
        ({"tour": tour_id, "scene": "5"}, "no longer there"),
        ({"tour": "stock", "scene": "0"}, "has been deleted"),
    ):
        assert (
            problem in client.post("/tours", json=change | {"action": "remove"}).json()["problem"]
        )


def test_a_sweep_keeps_its_measure_and_search_finds_its_answers_and_its_kind(client):
    sweep = open_saved(SAMPLES / "sweep-v4.json")
    change = {"action": "add", "saved": library.keep(sweep), "by_steps": True}
    titles = set()
    for measure in ("repetition", "agreement"):
        tour_id = client.post("/tours", json=change | {"measure": measure}).json()["id"]
        charts = client.get(f"/tours/{tour_id}").json()["scenes"][-1]["update"]["charts"]
        titles.add(re.search(r"(\w+) against steps", charts)[1].lower())
    assert titles == {"repetition", "agreement"}
    library.keep(open_saved(SAMPLES / "run-v4.json"))
    for words in ("sweep", f"sweep {sweep.trials[1].text}"):
        assert [entry.kind for entry in library.recent(search=words)[0]] == ["Sweep"]


def test_a_race_that_lacks_a_models_size_makes_none_up():
    races = [scene.race for scene in stock_tour().scenes if scene.race]
    assert len(races) > 2
    for race in races:
        unsized = replace(race.diffusion, model=replace(race.diffusion.model, parameters=0))
        said = " ".join(race_explanations(replace(race, diffusion=unsized)))
        assert "million" not in said


def test_a_tour_that_cannot_play_says_so(client, monkeypatch):
    tour_id = client.post("/tours", json={"action": "add", "scene": "0"}).json()["id"]
    monkeypatch.setattr("mercury_ui.views.tour.replayed", lambda played: played.lanes[7])
    for address in (f"/tours/{tour_id}", f"/tours/{tour_id}.html"):
        assert "damaged" in client.get(address).text


def test_the_samples_of_a_tour_and_of_a_title_open(monkeypatch):
    sample = SAMPLES / "data-v1" / "tours" / "0123456789abcdef.json"
    tour = open_saved_or_tour(sample)
    assert (tour.title, tour.conclusion, tour.scenes[0].caption) == ("Demo", "Yes.", "Look.")
    assert encode_tour(tour).count(b'"frames"') == 1
    assert open_saved_or_tour(SAMPLES / "data-v2" / "tours" / sample.name) == tour
    monkeypatch.setenv("MERCURY_DATA", str(SAMPLES / "data-v1"))
    assert [entry.title for entry in library.recent()[0]] == ["My own title"]
