import json
import subprocess
import sys
from pathlib import Path

import pytest

from engine.measure import doctor
from mercury_ui.cli import main
from mercury_ui.cli.proxies import mend_proxy_settings
from tests.tiny import FIXTURES, needs_kernels


def report(capsys, *flags):
    code = main(["doctor", "--json", "--device", "cpu", *flags])
    lines = map(json.loads, capsys.readouterr().out.splitlines())
    return code, {line.pop("check"): line for line in lines}


def test_real_models_pass(builtin, builtin_masked, capsys, monkeypatch):
    monkeypatch.setattr(
        doctor,
        "is_downloaded",
        lambda name: (
            name != "builtin-large"
            and doctor.CATALOGUE[name].hub_id
            in ("", builtin.identity.base_model, builtin_masked.identity.base_model)
        ),
    )
    code, checks = report(capsys)
    assert [name for name, line in checks.items() if not line["ok"]] == []
    models = {f"model {name}" for name in ("builtin", "builtin-proofread", "modernbert", "sudoku")}
    assert (code, models <= set(checks)) == (0, True)
    assert "tokens a second on CPU" in checks["model builtin"]["detail"]


@needs_kernels
def test_real_weights_on_a_broken_kernel_fail(modernbert, capsys, monkeypatch):
    """The kernels are given weights whose highest bit means the opposite of what they expect."""
    from engine.runtime.backends.cpu import matrices

    monkeypatch.setattr(matrices, "WEIGHT_EXCESS", 128 - matrices.WEIGHT_EXCESS)
    code, checks = report(capsys, "--model", "modernbert")
    failed = [name for name, line in checks.items() if not line["ok"]]
    assert (code, failed) == (1, ["path", "model modernbert"])


@pytest.mark.parametrize("family", ["llada", "qwen3-bd3lm"])
def test_a_public_model_is_compared_and_a_wrong_answer_fails(capsys, family):
    code, checks = report(capsys, "--model", str(FIXTURES / family), "--precision", "float32")
    *_, (_, line) = checks.items()
    assert (code, line["ok"]) == (1, False)
    assert (
        "within 0.000 of plain PyTorch's in float32, and its known answer is wrong"
        in line["detail"]
    )


def test_the_report_names_no_key_and_no_user(capsys, monkeypatch, tmp_path):
    (home := tmp_path / "Ada Byrne").mkdir()
    (home / "cache").touch()
    monkeypatch.setattr(Path, "home", lambda: home)
    monkeypatch.setenv("MERCURY_CACHE", str(home / "cache"))
    monkeypatch.setenv("https_proxy", "http://ada:hunter2@127.0.0.1:1")
    monkeypatch.setenv("HF_TOKEN", "hf_secret1234")
    code, checks = report(capsys, "--model", str(tmp_path / "Ada Byrne" / "hf_secret1234"))
    assert (code, checks["cache"]["ok"]) == (1, False)
    assert "https" in checks["proxy"]["detail"]
    assert not [word for word in ("Ada", "hunter2", "hf_secret") if word in str(checks)]


def test_proxy_settings_that_curl_takes_do_not_stop_the_app(monkeypatch):
    settings = {
        "ALL_PROXY": "socks://127.0.0.1:1",
        "no_proxy": "a.b:80, fe80::/10,[::1],10.0.0.0/8",
    }
    mend_proxy_settings(settings)
    assert settings == {"ALL_PROXY": "socks5://127.0.0.1:1", "no_proxy": "a.b:80,::1,10.0.0.0/8"}
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    subprocess.run([sys.executable, "-c", "import httpx; httpx.Client()"], check=True)
