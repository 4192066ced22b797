"""The wheel, installed apart from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pytest

from scripts import install

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "-q", "--disable-pip-version-check"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, ROOT], check=True
    )
    (path,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", path], check=True)
    return path


def start(wheel, folder, *arguments, **variables):
    site = wheel.parent / "site"
    return subprocess.Popen(
        [site / "bin" / "mercury-playground", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if variables else None,
        text=True,
    )


def test_it_installs_two_packages_with_the_assets_inside(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {
        "engine",
        "mercury_ui",
    }
    assets = [
        path.relative_to(ROOT).as_posix() for path in (ROOT / "assets").rglob("*") if path.is_file()
    ]
    assert {f"engine/{name}" for name in assets} <= set(names)


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_no_torch(wheel, tmp_path, flag):
    output, _ = start(wheel, tmp_path, flag, PYTHONPROFILEIMPORTTIME="1").communicate()
    imported = {line.split("|")[-1].strip() for line in output.splitlines()}
    assert "mercury_ui.cli" in imported
    assert "torch" not in imported


def test_real_answers_and_the_page_from_any_folder(wheel, builtin, tmp_path):
    (folder := tmp_path / "anywhere").mkdir()
    command = start(
        wheel, folder, "generate", "What is the capital of France?", "--json", "--max-tokens", 16
    )
    assert "Paris" in json.loads(command.communicate()[0])["text"]
    server = start(wheel, folder, "--port", 0, "--no-browser")
    try:
        url = next(word for word in server.stdout.readline().split() if word.startswith("http"))
        for route in ("/", "/mercury-assets/player/player.js", "/mercury-assets/page/page.css"):
            assert httpx.get(url + route, timeout=60).is_success
    finally:
        server.kill()
        server.wait()
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("machine", "complaint"),
    [
        (((3, 11), "Linux", "x86_64", "glibc"), None),
        (((3, 14), "Darwin", "arm64", "15.1"), None),
        (((3, 15), "Linux", "x86_64", "glibc"), "not 3.15"),
        (((3, 9), "Linux", "x86_64", "glibc"), "PYTHON=python3.12"),
        (((3, 12), "Darwin", "x86_64", "15.1"), "Intel Macs"),
        (((3, 12), "Darwin", "arm64", "13.6"), "macOS 14"),
        (((3, 12), "Windows", "ARM64", ""), "Windows on Arm"),
        (((3, 12), "Linux", "x86_64", ""), "Alpine"),
    ],
)
def test_a_machine_that_pytorch_does_not_serve_is_named(machine, complaint):
    found = install.unsupported(*machine)
    assert complaint in found if complaint else found is None


@pytest.mark.parametrize(("card", "installs"), [(None, 1), ("/usr/bin/nvidia-smi", 0)])
def test_the_cpu_build_is_tried_only_without_a_card(monkeypatch, card, installs):
    commands = []
    monkeypatch.setattr(install.platform, "system", lambda: "Linux")
    monkeypatch.setattr(install.shutil, "which", lambda _: card)
    failed = subprocess.CompletedProcess([], 1)
    monkeypatch.setattr(install.subprocess, "run", lambda c, check: commands.append(c) or failed)
    install.install_cpu_torch()
    assert ["torch==2.13.0" in command for command in commands] == [True] * installs
