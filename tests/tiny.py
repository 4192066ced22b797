"""Small random checkpoints in the real layout, and a model whose words the test dictates."""

from pathlib import Path
from weakref import WeakSet

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from engine.models.causal_lm import load_causal_lm
from engine.models.encoder_weights import encoder_checkpoint
from engine.models.tokenizer import Tokenizer as OurTokenizer
from engine.models.trained.adapter_files import Description, Training, save_adapter
from engine.runtime.device import choose_placement, cpu_has_amx
from engine.runtime.lora import Lora
from engine.uses.chat.training.recipe import DrafterRecipe
from engine.uses.chat.training.trainer import new_lora
from engine.uses.extract.adapter import extraction_adapter_shapes
from engine.uses.extract.training.conversion import EXTRACTION_DEFAULTS
from engine.uses.writing import WRITING_DEFAULTS
from engine.uses.writing.adapter import MaskedAdapter, masked_adapter_shapes

CASES = Path(__file__).parent / "cases"
FIXTURES = Path(__file__).parent / "fixtures"
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
needs_kernels = pytest.mark.skipif(
    not choose_placement("cpu", "int8").uses_own_int8, reason="needs AVX2 or NEON"
)
needs_amx = pytest.mark.skipif(not cpu_has_amx(), reason="needs AMX")
TUNABLE_SHAPE = {
    "vocab_size": 288,
    "hidden_size": 96,
    "intermediate_size": 160,
    "head_dim": 32,
    "num_attention_heads": 6,
}
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def write_base(folder, kind="llama", seed=0, shard="1GB", spread=0.3, **options):
    """A chat model with one token a byte."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(["<|start|>", "<|end|>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<|end|>")
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(folder)
    shape = {
        "vocab_size": 264,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "eos_token_id": tokenizer.eos_token_id,
    }
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **shape | options))
    noise = torch.Generator().manual_seed(seed)
    for name, parameter in sorted(model.named_parameters()):
        parameter.data = torch.randn(parameter.shape, generator=noise) * spread + ("norm" in name)
    model.save_pretrained(folder, max_shard_size=shard)
    return folder


def write_adapter(folder, base_folder):
    base = load_causal_lm(str(base_folder), choose_placement("cpu", "float32"))
    lora = new_lora(base.decoder, DrafterRecipe(rank=2))
    noise = torch.Generator().manual_seed(1)
    for tensor in lora.tensors.values():
        tensor += torch.randn(tensor.shape, generator=noise) * 0.1
    save_adapter(folder, lora, Description(str(base_folder), base.fingerprint, 2, 32, []))
    return folder


def write_encoder(folder, spread=0.08):
    """A random ModernBERT with one token a byte, in a shape that the CPU kernels take."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = ["Ġa", "Ġt", "Ġw"]
    vocabulary = {piece: n for n, piece in enumerate([*alphabet, *words])}
    inner = Tokenizer(models.BPE(vocabulary, [tuple(word) for word in words]))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    names = {f"{name}_token": f"[{name.upper()}]" for name in ("cls", "sep", "mask", "pad")}
    inner.add_special_tokens(list(names.values()))
    ends = [(name, inner.token_to_id(name)) for name in ("[CLS]", "[SEP]")]
    inner.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=ends)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, **names)
    tokenizer.save_pretrained(folder)
    ids = {f"{name}_id": getattr(tokenizer, f"{name}_id") for name in names if name != "mask_token"}
    config = transformers.ModernBertConfig(
        vocab_size=288,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=4,
        num_attention_heads=2,
        local_attention=16,
        max_position_embeddings=1024,
        bos_token_id=ids["cls_token_id"],
        eos_token_id=ids["sep_token_id"],
        **ids,
    )
    model, noise = transformers.ModernBertForMaskedLM(config), torch.Generator().manual_seed(0)
    for name, parameter in sorted(model.named_parameters()):
        parameter.data = torch.randn(parameter.shape, generator=noise) * spread + ("norm" in name)
    model.save_pretrained(folder)
    return folder


def write_masked_adapter(folder, base_folder):
    """It writes lower-case letters. Its random critic doubts about half of all tokens."""
    checkpoint = encoder_checkpoint(base_folder, "tiny")
    lora = Lora.untrained(masked_adapter_shapes(checkpoint.config, 2), 0)
    noise = torch.Generator().manual_seed(1)
    for tensor in lora.tensors.values():
        tensor += torch.randn(tensor.shape, generator=noise) * 0.05
    letters = OurTokenizer(base_folder).encode("abcdefghijklmnopqrstuvwxyz., a t w")
    description = Description(
        str(base_folder), checkpoint.fingerprint, 2, 128, [], "masked", WRITING_DEFAULTS
    )
    save_adapter(
        folder, lora, description, MaskedAdapter(lora, torch.tensor(letters).unique()).extras
    )
    return folder


def write_extraction_adapter(folder, base_folder):
    """It points at random."""
    checkpoint = encoder_checkpoint(base_folder, "tiny")
    lora = Lora.untrained(extraction_adapter_shapes(checkpoint.config, 2), 0)
    noise = torch.Generator().manual_seed(1)
    for tensor in lora.tensors.values():
        tensor += torch.randn(tensor.shape, generator=noise) * 0.3
    lora.tensors["pointer.absence"] *= 0
    training = Training("", {"edition": 2}, "", 0, 0, 0, 0, 0, [])
    about = str(base_folder), checkpoint.fingerprint, 2, 200, [training], "extraction"
    save_adapter(folder, lora, Description(*about, EXTRACTION_DEFAULTS))
    return folder


def write_gemma(folder):
    """A random DiffusionGemma with a canvas of 8, on the byte tokenizer."""
    write_base(folder)
    for name in ("config.json", "generation_config.json", "model.safetensors"):
        (folder / name).unlink()
    text = {
        "vocab_size": 264,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "layer_types": ["sliding_attention", "full_attention"],
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 16,
        "global_head_dim": 16,
        "num_experts": 2,
        "top_k_experts": 1,
        "moe_intermediate_size": 16,
    }
    vision = transformers.Gemma4VisionConfig(
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        num_key_value_heads=1,
        head_dim=16,
        position_embedding_size=16,
    )
    config = transformers.DiffusionGemmaConfig(
        text_config=transformers.DiffusionGemmaTextConfig(**text),
        vision_config=vision,
        canvas_length=8,
    )
    torch.manual_seed(0)
    transformers.DiffusionGemmaForBlockDiffusion(config).save_pretrained(folder)
    return folder


def make_room_for_one(monkeypatch, *models):
    """A machine that is full once any of `models` is loaded."""
    monkeypatch.setattr(
        "engine.runtime.residence._loaded", WeakSet(m.residence for m in models if m.is_loaded)
    )
    monkeypatch.setattr(
        "engine.runtime.residence.free_bytes",
        lambda device: {device: 0 if any(model.is_loaded for model in models) else 10**10},
    )


def dictate(monkeypatch, model, text, *, guess=None, sureness=None, on_pass=None):
    """Makes `model` write `text` through the real loops.

    `text` may be a function of the prompt's ids. `guess(position, right_id)` is what the adapter
    guesses, and `sureness(position)` its logit; the base puts every other token 5 nats lower
    than its own, at best.
    """
    tokenizer, vocabulary = model.tokenizer, len(model.base.decoder.embedding)
    end = min(tokenizer.end_ids)
    guess = guess or (lambda position, right: right)
    sureness = sureness or (lambda position: 30.0)

    class Dictated:
        cheap_rows = 16

        def __init__(self, prompt_ids, cache=None):
            self.prompt_ids = prompt_ids
            self.ids = tokenizer.encode(text(prompt_ids) if callable(text) else text)

        def prefill(self, size):
            return False

        def right(self, position):
            return self.ids[position] if position < len(self.ids) else end

        def predict(self, settled, drafts=(), windows=()):
            if on_pass:
                on_pass(len(settled))
            checks = torch.zeros(len(drafts) + 1, vocabulary)
            for position, row in enumerate(checks, len(settled)):
                row[guess(position, self.right(position))] = 35.0
                row[self.right(position)] = 40.0
            guesses = [torch.zeros(len(window.tokens), vocabulary) for window in windows]
            for window, rows in zip(windows, guesses, strict=True):
                for position, row in enumerate(rows, window.start + 1):
                    row[guess(position, self.right(position))] = sureness(position)
            return torch.cat([checks, *guesses])

    # On the class, since a command opens a model of its own.
    monkeypatch.setattr(type(model), "new_predictor", Dictated)
    monkeypatch.setattr(type(model), "picker", None)
