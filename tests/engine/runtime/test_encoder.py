"""The encoder on the CPU kernels: shared passes, and packed weights in the cache folder."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

import engine
from engine.core.files import cache_folder
from engine.models.encoder_weights import (
    encoder_checkpoint,
    encoder_lora_shapes,
    load_encoder,
    load_tuned_encoder,
)
from engine.models.tokenizer import Tokenizer
from engine.runtime.device import choose_placement
from engine.runtime.encoder import fill_passes
from engine.runtime.lora import Lora
from tests.tiny import needs_kernels

pytestmark = needs_kernels
IDS = [(37 * n * n + n) % 250 for n in range(2100)]


@pytest.fixture(scope="module")
def tuned(tiny_encoder):
    encoder = engine.load_model(str(tiny_encoder), device="cpu", precision="int8").weights.encoder
    assert type(encoder).__name__ == "CpuEncoder"
    return encoder


@pytest.fixture
def start(tiny_encoder):
    """Loads the encoder anew. It returns some hidden states, and whether any matrix was read."""
    base = encoder_checkpoint(tiny_encoder, "tiny"), Tokenizer(tiny_encoder)

    def load(*adapter, loader=load_tuned_encoder, precision="int8"):
        reports, placement = [], choose_placement("cpu", precision)
        encoder = loader(*base, placement, lambda *report: reports.append(report), *adapter)
        return encoder.read_batch([IDS[:40]])[0], bool(reports)

    return load


def test_passes_are_filled_in_order():
    texts = ["aa", "bbb", "c", "ddddddd", "e"]
    assert list(fill_passes(texts, 5)) == [["aa", "bbb"], ["c"], ["ddddddd"], ["e"]]


@given(st.lists(st.integers(0, 70), max_size=6))
@example([300, 212, 1, 600, 5])
def test_texts_that_share_a_pass_get_what_each_would_alone(tuned, lengths):
    texts = [IDS[n : n + length] for n, length in enumerate(lengths)]
    for ids, states in zip(texts, tuned.read_batch(texts), strict=True):
        assert len(states) == len(ids)
        assert torch.equal(states, tuned.read_batch([ids])[0])


@pytest.mark.parametrize("prompt_rows", [0, 5, 37])
def test_each_row_sees_what_it_does_in_pytorch(tiny_encoder, tuned, prompt_rows):
    plain = engine.load_model(str(tiny_encoder), device="cpu", precision="float32").weights.encoder
    ours, theirs = (encoder.reader(IDS[:prompt_rows]) for encoder in (tuned, plain))
    for rows in (20, 7, 21, 520, 2050, 33):  # it outgrows its room, a block and the kept buffers
        ids = IDS[rows % 40 :][:rows]
        errors = (ours(ids) - theirs(ids)).norm(dim=-1) / theirs(ids).norm(dim=-1)
        assert errors.max() < 0.04


def test_readers_that_share_a_pass_get_what_each_would_alone(tuned):
    first, second, bare = (tuned.reader(IDS[:n]) for n in (9, 20, 0))
    readers = [first, second, first, bare]
    for rows in (12, 10, 40, 3):
        texts = [IDS[n : n + rows + n] for n in range(4)]
        together = tuned.read_together(readers, texts)
        for reader, ids, states in zip(readers, texts, together, strict=True):
            assert torch.equal(states, tuned.reader(reader.prompt_ids)(ids))


def test_a_second_start_maps_what_the_first_packed(start):
    (first, first_reads), (second, second_reads) = start(), start()
    assert (first_reads, second_reads) == (True, False)
    assert torch.equal(first, second)


def test_a_changed_adapter_or_calibration_is_packed_anew(tiny_encoder, tmp_path, start):
    lora = Lora.untrained(encoder_lora_shapes(encoder_checkpoint(tiny_encoder, "").config, 2), 0)
    untrained, _ = start(lora, (), tmp_path)
    lora.tensors["layers.3.down.b"][0] = 5
    trained, _ = start(lora, (), tmp_path)
    exact, _ = start(lora, loader=load_encoder, precision="float32")
    assert (trained - exact).norm() < (untrained - exact).norm() / 4
    assert not torch.equal(start(lora, IDS[:99], tmp_path)[0], trained)
    assert len(list((cache_folder() / "weights").iterdir())) == 2


def test_adapters_keep_their_own_matrices_and_share_one_embedding(tmp_path, start):
    reads = [start(None, (), tmp_path / name)[1] for name in "abab"]
    assert reads == [True, True, False, False]
    assert len(list((cache_folder() / "weights").iterdir())) == 3
