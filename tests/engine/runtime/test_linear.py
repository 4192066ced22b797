import torch

from engine.runtime.linear import Int8Linear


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
