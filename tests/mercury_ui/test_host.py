import threading
from argparse import Namespace

import pytest
import torch

import engine
from engine import PlaygroundError
from engine.models.catalogue import CATALOGUE
from engine.runtime.device import Placement
from engine.uses.chat import CHAT
from mercury_ui.cli.commands.serve import _remembered
from mercury_ui.page.models import describe_entry
from mercury_ui.server.choice import Choice, recall, remember
from mercury_ui.server.host import Host
from mercury_ui.server.worker import Worker
from tests.tiny import FIXTURES, make_room_for_one

DREAM = Choice(str(FIXTURES / "dream"), precision="float32")


@pytest.fixture
def host():
    with Worker() as worker:
        yield Host(engine.load_model(str(FIXTURES / "llada"), precision="float32"), worker)


def test_a_switch_reports_progress_and_frees_the_old_model(host):
    old, new = host.models[CHAT], host.fetch(DREAM, print)
    progress = list(host.switch(new, DREAM, threading.Event()))
    assert list(dict(progress).items())[:2] == [
        ("Reading layer 1 of 2", 0),
        ("Reading layer 2 of 2", 0.5),
    ]
    assert (host.models[CHAT], old.is_loaded, recall()) == (new, False, DREAM)
    with pytest.raises(PlaygroundError, match="switched away"):
        engine.generate(old, "Hi")


def test_a_switch_that_fails_after_making_room_brings_the_old_model_back(host, monkeypatch):
    old, new = host.models[CHAT], host.fetch(DREAM, print)
    make_room_for_one(monkeypatch, old, new)

    def run_out(report):
        assert not old.is_loaded
        raise MemoryError

    monkeypatch.setattr(new, "read_weights", run_out)
    with pytest.raises(PlaygroundError, match="Ran out of memory while loading"):
        list(host.switch(new, DREAM, threading.Event()))
    assert (host.models[CHAT], old.is_loaded, recall()) == (old, True, None)


def test_the_app_starts_on_the_last_choice_if_it_still_loads(caplog):
    flags = Namespace(model=None, family=None, device="cpu", precision="auto")
    assert _remembered(flags) is None
    remember(DREAM)
    assert _remembered(flags).identity.family == "dream"
    assert _remembered(Namespace(**vars(flags) | {"model": "builtin"})) is None
    remember(Choice("nobody/nothing"))
    assert _remembered(flags) is None
    assert ["no longer on this machine" in notice for notice in caplog.messages] == [True]


def test_the_version_1_choice_opens(monkeypatch):
    monkeypatch.setenv("MERCURY_DATA", str(FIXTURES.parent / "samples" / "data-v1"))
    assert recall() == Choice("dream", None, "int4")


@pytest.mark.parametrize(
    ("device", "gigabytes", "fits"), [("cuda", 24, True), ("cuda", 3, False), ("cpu", 1, False)]
)
def test_our_larger_model_is_offered_where_it_fits(host, monkeypatch, device, gigabytes, fits):
    monkeypatch.setattr(host, "placement", lambda _: Placement(torch.device(device), "bfloat16"))
    monkeypatch.setattr("engine.runtime.residence.room_for_a_model", lambda _: gigabytes * 1e9)
    assert describe_entry(host, CATALOGUE["builtin-large"])["can_load"] == fits
