"""What a backend is. Plain PyTorch is the reference for the others, and their fallback."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from engine.runtime.decoder import Decoder
from engine.runtime.encoder import Encoder
from engine.runtime.lora import Lora

# "answers": passes of a few rows. "wide passes": passes of any size, with no gradients.
# "conversion": the weights that a conversion starts from. "training": passes with gradients.
Purpose = Literal["answers", "wide passes", "conversion", "training"]
# Each row's likeliest ids, and what to take from its logits to get log-probabilities.
TopTokens = tuple[NDArray[np.int64], NDArray[np.float32]]


class Backend:
    """Plain PyTorch. A faster backend overrides what it can speed up."""

    def decoder(self, decoder: Decoder, purpose: Purpose, lora: Lora | None = None) -> Decoder:
        """The decoder for this purpose. Except for training, it may take this one's matrices."""
        return decoder

    def encoder(self, encoder: Encoder, purpose: Purpose) -> Encoder:
        """The encoder for this purpose."""
        return encoder

    def cached_decoder(self, name: str, key: str, calibrate: Callable[[], Decoder]) -> Decoder:
        """An int8 decoder. `calibrate` is called only if the cache folder lacks it."""
        return calibrate()

    def cached_encoder(
        self, name: str, key: str, encoder: Encoder, calibrate: Callable[[], object]
    ) -> Encoder:
        """An int8 encoder. `calibrate` is called only if the cache folder lacks its matrices."""
        calibrate()
        return encoder

    def cached_embedding(self, name: str, key: str, read: Callable[[], Tensor]) -> Tensor:
        """An embedding that all of a base's adapters share, if it can be mapped from a file."""
        return read()

    def top_tokens(self, logits: Tensor, count: int) -> TopTokens | None:
        """Each row's likeliest tokens, if it has a faster way to them than PyTorch's."""
        return None
