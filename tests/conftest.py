import gc
import os
from contextlib import suppress

import pytest
import torch
from hypothesis import settings

import engine
from engine.core.files import cache_folder
from engine.runtime import decoder
from mercury_ui.server.notices import NOTICES
from tests.tiny import (
    write_adapter,
    write_base,
    write_encoder,
    write_extraction_adapter,
    write_masked_adapter,
)

# Each test has a cache folder of its own, but kernels need compiling only once.
os.environ.setdefault("NUMBA_CACHE_DIR", str(cache_folder() / "kernels"))
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A real model's plan, and so its passes, must not depend on how busy the machine is.
decoder.count_cheap_rows = lambda run_pass: 4


@pytest.fixture(scope="session", autouse=True)
def packed_weights(tmp_path_factory):
    """All test processes share them, and start with links to those that the app has packed."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    (cache / "weights").mkdir(parents=True, exist_ok=True)
    for packed in (cache_folder() / "weights").glob("*.packed"):
        with suppress(OSError):  # another process was first, or Windows allows no link
            (cache / "weights" / packed.name).symlink_to(packed)
    os.environ["MERCURY_CACHE"] = str(cache)
    return cache / "weights"


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch, request, packed_weights):
    if request.node.get_closest_marker("slow"):  # a real model's are too large to pack each time
        (tmp_path / "cache").mkdir()
        (tmp_path / "cache" / "weights").symlink_to(packed_weights)
    monkeypatch.setenv("MERCURY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("MERCURY_DATA", str(tmp_path / "data"))


@pytest.fixture(autouse=True)
def no_earlier_notices():
    """A page would show them, above everything else."""
    NOTICES.warnings.clear()


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    return write_base(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="session")
def tiny_adapter(tmp_path_factory, tiny_base):
    return write_adapter(tmp_path_factory.mktemp("adapter"), tiny_base)


@pytest.fixture(scope="session")
def tiny(tiny_adapter):
    return engine.load_model(str(tiny_adapter), device="cpu", precision="float32")


@pytest.fixture(scope="session")
def builtin_proofread():
    return engine.load_model("builtin-proofread")


@pytest.fixture(scope="session")
def builtin():
    return engine.load_model()


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def tiny_masked_adapter(tmp_path_factory, tiny_encoder):
    return write_masked_adapter(tmp_path_factory.mktemp("masked"), tiny_encoder)


@pytest.fixture(scope="session")
def tiny_masked(tiny_masked_adapter):
    return engine.load_model(str(tiny_masked_adapter), device="cpu", precision="float32")


@pytest.fixture(scope="session")
def tiny_extraction_adapter(tmp_path_factory, tiny_encoder):
    return write_extraction_adapter(tmp_path_factory.mktemp("extraction"), tiny_encoder)


@pytest.fixture(scope="session")
def tiny_extract(tiny_extraction_adapter):
    return engine.load_model(str(tiny_extraction_adapter), device="cpu", precision="float32")


@pytest.fixture(scope="session")
def builtin_masked():
    return engine.load_model("builtin-masked")


@pytest.fixture(scope="session")
def builtin_extract():
    return engine.load_model("builtin-extract")


@pytest.fixture(scope="session")
def modernbert():
    return engine.load_model("modernbert")


@pytest.fixture(scope="session")
def sudoku():
    return engine.load_model("sudoku")


def pytest_collection_modifyitems(items):
    """Whatever needs a download or a browser is slow."""
    downloads = {
        "builtin",
        "builtin_proofread",
        "builtin_masked",
        "builtin_extract",
        "modernbert",
        "browser",
    }
    for item in items:
        if item.name.startswith("test_real_") or downloads & set(item.fixturenames):
            item.add_marker("slow")


def pytest_collection_finish():
    """Each full garbage collection would otherwise walk all of torch and Gradio."""
    gc.freeze()
