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
        (("Linux", "aarch64", "glibc"), None),
        (("Darwin", "arm64", "15.1"), None),
        (("Windows", "ARM64", "3.13.1 [MSC v.1942 64 bit (AMD64)]"), None),
        (("Darwin", "x86_64", "15.1"), "Intel Macs"),
        (("Darwin", "arm64", "13.6"), "macOS 14"),
        (("Windows", "ARM64", "3.13.1 [MSC v.1942 64 bit (ARM64)]"), "Windows on Arm"),
        (("Linux", "x86_64", "3.12.1 [GCC 13.2.1]"), "Alpine"),
        (("Windows", "x86", "3.13.1 [MSC v.1942 32 bit (Intel)]"), "64-bit"),
    ],
)
def test_a_machine_that_pytorch_does_not_serve_is_named(machine, complaint):
    found = install.unsupported(*machine)
    assert complaint in found if complaint else found is None


@pytest.mark.parametrize(
    ("system", "card", "build"),
    [
        ("Linux", None, "cpu"),
        ("Linux", "8.6", None),
        ("Linux", "7.0", "cu126"),
        ("Windows", "7.5", "cu130"),
        ("Windows", "6.1", "cu126"),
        ("Windows", "6.1\n12.0", "cu130"),
        ("Windows", "Field is not valid", "cu126"),
        ("Windows", None, None),
        ("Darwin", None, None),
    ],
)
def test_each_machine_gets_its_build_of_torch_once(monkeypatch, tmp_path, system, card, build):
    commands, done = [], subprocess.CompletedProcess([], 0, card)
    monkeypatch.setattr(install.platform, "system", lambda: system)
    monkeypatch.setattr(install.shutil, "which", lambda _: card)
    monkeypatch.setattr(install.subprocess, "run", lambda c, **_: commands.append(c) or done)
    install.install(tmp_path)
    install.install(tmp_path)
    indexes = [c[c.index("--index-url") + 1] for c in commands if "torch==2.13.0" in c]
    assert [index.rpartition("/")[2] for index in indexes] == ([build] if build else [])
    assert sum("-r" in command for command in commands) == 1


@pytest.mark.parametrize("kind", ["32-bit", "free-threaded"])
def test_a_python_without_wheels_is_named_and_replaced(monkeypatch, tmp_path, capsys, kind):
    commands = []
    monkeypatch.setattr(install.platform, "system", lambda: "Windows")
    monkeypatch.setattr(install, "_run", lambda *command: commands.append(command))
    with monkeypatch.context() as patch:
        patch.setattr(install.sys, "maxsize", 2**31 - 1 if kind == "32-bit" else 2**63 - 1)
        patch.setattr(install.sysconfig, "get_config_var", lambda _: kind == "free-threaded")
        install.create_environment(tmp_path)
    assert kind in capsys.readouterr().out
    assert "cpython-3.13-windows-x86_64-none" in commands[-1]
