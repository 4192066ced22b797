import pytest
import torch

from engine.actions.loading import open_model
from engine.runtime.device import Placement, choose_placement
from engine.runtime.linear import Int8Linear
from engine.runtime.quantised import LibraryLinear, _library
from tests.tiny import write_base


def test_a_row_with_one_huge_channel_keeps_its_small_ones():
    noise = torch.Generator().manual_seed(0)
    rows, weight = torch.randn(64, 2048, generator=noise), torch.randn(4096, 2048, generator=noise)
    rows[2] *= 0.02
    rows[2, 7] = 10
    weight[:, 7] *= 0.01  # few outputs read that channel, so the others depend on the small ones
    weight[0, 7] = 4
    matrix = Int8Linear(lambda: weight, weight.shape, None)
    exact = matrix(rows)
    errors = (matrix(rows) - exact).norm(dim=1) / exact.norm(dim=1)
    assert errors[2] < 0.15  # 0.22 with the usual smoothing
    assert errors.median() < 0.03


@pytest.mark.parametrize("shape", [(64, 32), (40, 64), (33, 100)])
def test_int4_takes_any_shape_where_the_library_would_repack(monkeypatch, shape):
    monkeypatch.setattr(_library().nn.modules, "has_avx512bf16", lambda: True)
    noise, cpu = torch.Generator().manual_seed(0), torch.device("cpu")
    placement = Placement(cpu, "int4")
    weight = torch.randn(shape, generator=noise).to(placement.dtype)
    rows = torch.randn(3, shape[1], generator=noise).to(placement.dtype)
    exact = rows @ weight.T
    found = LibraryLinear(weight, None, placement, cpu)(rows)
    assert (found - exact).norm() / exact.norm() < 0.15


def test_int4_takes_odd_shapes_in_a_model_that_transformers_runs(tmp_path):
    folder = str(write_base(tmp_path, "phi", spread=0.1, hidden_size=96, intermediate_size=80))
    exact, found = (
        open_model(folder, choose_placement("cpu", precision), baseline=True)
        .weights(torch.arange(20)[None])
        .logits.float()
        for precision in ("float32", "int4")
    )
    assert (found - exact).norm() / exact.norm() < 0.15
