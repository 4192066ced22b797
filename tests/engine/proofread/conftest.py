import pytest
import torch

import engine
from engine.core.files import ASSETS
from engine.models.encoder_weights import encoder_checkpoint
from engine.models.trained.adapter_files import Description, save_adapter
from engine.runtime.lora import Lora
from engine.uses.proofread import PROOFREAD
from engine.uses.proofread.adapter import KIND, adapter_shapes
from engine.uses.proofread.text.lexicon import LEXICON_FILE, SHIPPED_ADAPTER


@pytest.fixture(scope="package")
def reckless_adapter(tmp_path_factory, tiny_encoder):
    """Its head is random and large, so it makes any edit that it is allowed to."""
    folder, checkpoint = tmp_path_factory.mktemp("reckless"), encoder_checkpoint(tiny_encoder, "")
    lora, noise = Lora.untrained(adapter_shapes(checkpoint.config, 2), 0), torch.Generator()
    for name, size in (("head.outputs", 3.0), ("head.states.a", 0.3)):
        lora.tensors[name] = torch.randn(lora.tensors[name].shape, generator=noise) * size
    usual = PROOFREAD.limits.defaults
    defaults = {name: getattr(usual, name) for name in ("sampler", "max_tokens", "block_length")}
    defaults |= {"steps": 3, "threshold": 0.3}
    about = str(tiny_encoder), checkpoint.fingerprint, 2, 260, [], KIND, defaults
    save_adapter(folder, lora, Description(*about))
    (folder / LEXICON_FILE).write_bytes((ASSETS / SHIPPED_ADAPTER / LEXICON_FILE).read_bytes())
    return folder


@pytest.fixture(scope="package")
def reckless(reckless_adapter):
    return engine.load_model(str(reckless_adapter), device="cpu", precision="float32")
