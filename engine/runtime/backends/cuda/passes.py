"""A pass whose shapes and addresses never change. All that varies is the contents of its table."""

from torch import Tensor

from engine.runtime.backends.cuda.recording import Recorder
from engine.runtime.backends.cuda.stack import RecordedLayers
from engine.runtime.decoder import Window
from engine.runtime.lora import Lora
from engine.runtime.windows import row_table


class FixedPass:
    """Up to `rows` rows, on a cache that lives in `stores`. Recording it overwrites them."""

    def __init__(
        self,
        stack: RecordedLayers,
        lora: Lora | None,
        stores: list[Tensor],
        rows: int,
        record: Recorder,
    ) -> None:
        decoder = stack.decoder
        self._table = table = row_table(0, [], [], rows).to(decoder.device)
        self._hidden = hidden = decoder.final_norm.new_zeros(rows, len(decoder.final_norm))

        def work() -> None:
            hidden.copy_(stack.hidden(table, stores, lora))

        self._work = work  # a graph knows addresses only, so this keeps its tensors alive
        self._replay = record(work, decoder.device)
        # A faulty capture or kernel can be silent, so try it on rows that it has not seen.
        masks = rows // 2 if lora else 0
        text = [n % len(decoder.embedding) for n in range(1, 1 + rows - masks)]
        replayed = stack.logits(self(row_table(0, text, [Window(len(text), [None] * masks)])))
        expected = decoder.logits(RecordedLayers(decoder).hidden(table, stores, lora))
        if not (replayed - expected).norm() <= stack.most_error * expected.norm():
            raise RuntimeError("a replayed pass gave other numbers than an eager one")

    def __call__(self, table: Tensor) -> Tensor:
        """Replays the graph on this table of rows, and returns the hidden states."""
        self._table.copy_(table, non_blocking=True)
        self._replay()
        return self._hidden.clone()
