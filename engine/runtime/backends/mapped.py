"""Tensors in a cache file that is mapped into memory: opening it is quick, and copies nothing.

The file holds the tensors, then a JSON index, then the index's length and a checksum of all that.
safetensors would not align a tensor to a cache line, so the kernels would read it more slowly.
"""

import json
import mmap
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor

from engine.core.files import atomic_file

_ALIGNMENT = 64  # bytes
_TRAILER_BYTES = 16
_CHUNK_BYTES = 1 << 20


def write_mapped(path: Path, key: str, tensors: Mapping[str, Tensor]) -> None:
    """Replaces the file. `key` stands for everything that the tensors were made from."""
    places, checksum = {}, 0
    with atomic_file(path) as file:
        for name, tensor in tensors.items():
            places[name] = file.tell(), str(tensor.dtype).removeprefix("torch."), tensor.shape
            data = tensor.flatten().view(torch.uint8).numpy()
            data = np.pad(data, (0, -len(data) % _ALIGNMENT))
            checksum += _sum_of_words(data)
            file.write(data.data)
        index = json.dumps({"key": key, "places": places}).encode()
        index += b" " * (-len(index) % _ALIGNMENT)
        checksum = (checksum + _sum_of_words(index)) % 2**64
        file.write(index + np.array([len(index), checksum], np.uint64).tobytes())
        if sys.platform == "linux":  # writing left it cached in small pages; see `_page_in`
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_mapped(path: Path, key: str, resident_until: str = "") -> dict[str, Tensor] | None:
    """The file's tensors. None if it is missing, torn, or was written under another key.

    Those before the one named `resident_until` are brought into memory now, and the rest as used.
    """
    try:
        with path.open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            length = int(np.frombuffer(mapping[-_TRAILER_BYTES:], np.uint64)[0])
            index = json.loads(mapping[-_TRAILER_BYTES - length : -_TRAILER_BYTES])
            if index["key"] != key:
                return None
            _page_in(mapping, index["places"].get(resident_until, [len(mapping)])[0])
            if not _is_whole(file):
                return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):  # it is not checked yet
        return None
    return {name: _tensor_at(mapping, *place) for name, place in index["places"].items()}


def _page_in(mapping: mmap.mmap, length: int) -> None:
    """Asks for huge pages, through which a pass reads its weights up to a tenth faster.

    Linux grants them only to the first reader of a file, so this comes before the checksum.
    """
    if sys.platform == "linux":
        with suppress(OSError):  # a kernel may be built without them
            mapping.madvise(mmap.MADV_HUGEPAGE, 0, length)
    np.frombuffer(mapping, np.uint8, length)[:: mmap.PAGESIZE].max(initial=0)


def _is_whole(file: BinaryIO) -> bool:
    """It reads the file and not its mapping, so that parts which are never used take no memory."""
    left, checksum = file.seek(0, 2) - _TRAILER_BYTES, 0
    file.seek(0)
    while left > 0 and (chunk := file.read(min(left, _CHUNK_BYTES))):
        left, checksum = left - len(chunk), checksum + _sum_of_words(chunk)
    return np.frombuffer(file.read(), np.uint64)[1:].tolist() == [checksum % 2**64]


def _sum_of_words(data: Any) -> int:
    """A checksum that keeps up with reading the file, which a CRC does not."""
    return int(np.frombuffer(data, np.uint64).sum())


def _tensor_at(mapping: mmap.mmap, offset: int, kind: str, shape: list[int]) -> Tensor:
    count = torch.Size(shape).numel()
    flat = torch.frombuffer(mapping, dtype=getattr(torch, kind), count=count, offset=offset)
    return flat.view(shape)
