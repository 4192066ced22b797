"""The Sudoku denoiser: a small graph network with a node for each digit of each cell.

A layer lets a node hear the other digits of its cell, and the same digit along its row, its column
and its box. That wiring is all that it is given: what the messages mean, it learns. No weight
belongs to one digit or one cell, so what is learnt in one place holds in all.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_BLANK, _THIS_DIGIT, _OTHER_DIGIT = range(3)


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.message = nn.Linear(width, width)
        self.own = nn.Linear(width, width)  # the node itself; saved weights have this name
        self.cell = nn.Linear(width, width, bias=False)
        self.segment = nn.Linear(width, width, bias=False)  # where a line crosses a box
        self.line = nn.Linear(width, width, bias=False)
        self.box = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        """x: [batch, band, row in band, stack, column in stack, digit, width]."""
        sent = F.relu(self.message(self.norm(x)))
        across, down = sent.sum(4, keepdim=True) / 3, sent.sum(2, keepdim=True) / 3
        box = self.box(across.mean(2, keepdim=True))
        heard = self.own(sent) + self.cell(sent.mean(5, keepdim=True))
        heard += self.segment(across) + self.line(across.mean(3, keepdim=True)) + box
        heard += self.segment(down) + self.line(down.mean(1, keepdim=True))
        return x + self.out(F.relu(heard))


class SudokuNetwork(nn.Module):
    """From grids [batch, 81], in which 0 is a mask, to each cell's logits [batch, 81, 9]."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(3, width)
        self.layers = nn.Sequential(*(_Layer(width) for _ in range(layers)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 1, bias=False))

    def forward(self, grids: Tensor) -> Tensor:
        """One pass."""
        held, digits = grids[..., None], torch.arange(1, 10, device=grids.device)
        states = torch.where(held == digits, _THIS_DIGIT, _OTHER_DIGIT).where(held > 0, _BLANK)
        nodes = self.embedding(states).view(len(grids), 3, 3, 3, 3, 9, -1)
        logits: Tensor = self.head(self.layers(nodes))
        return logits.view(len(grids), 81, 9)
