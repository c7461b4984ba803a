"""The save directory of sseq's implementation of Nassau's algorithm."""

import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import zstandard

from steenrod.algebra.profile import STEENROD
from steenrod.arrays import Ints, Words, pack, starts, unpack, word_count
from steenrod.errors import InputError
from steenrod.modules.builder import located
from steenrod.modules.module import Module
from steenrod.resolution.cover import cover
from steenrod.resolution.finished import Finished, block_starts, generator_degrees

FOLDER = "nassau_differentials"
MAX_RECORD_BYTES = 1 << 30
_MAGIC, _MILNOR_AT_2 = 0xD1FF0001, 0x00028000
_HEADER = struct.Struct("<IIiiQQ")  # magic, algebra, s, t, generators, bits in each
_CHECKSUM = struct.Struct("<I")
_FILE_NAME = re.compile(r"([0-9]{1,6})_(-?[0-9]{1,8})_nassau_differential(?:\.zst)?")


def find_files(directory: Path) -> dict[tuple[int, int], Path]:
    """By (s, t). A file that is not compressed wins, and an empty one counts as missing."""
    folder = directory / FOLDER if (directory / FOLDER).is_dir() else directory
    matches = (_FILE_NAME.fullmatch(path.name) for path in sorted(folder.iterdir(), reverse=True))
    return {
        (int(match[1]), int(match[2])): folder / match[0]
        for match in matches
        if match and (folder / match[0]).stat().st_size
    }


def _check_algebra(module: Module) -> None:
    if module.profile != STEENROD:
        raise InputError("sseq's Nassau save holds only resolutions over the whole of A")


def _our_columns(degrees: Ints, t: int) -> Ints:
    """For each bit of a vector of sseq, whose blocks are not padded, its place in our row."""
    sizes = STEENROD.dimensions[t - degrees]
    padding = 64 * block_starts(STEENROD, degrees, t)[:-1] - starts(sizes)[:-1]
    return np.arange(sizes.sum()) + np.repeat(padding, sizes)


class SseqResolution:
    def __init__(self, files: dict[tuple[int, int], Path], module: Module) -> None:
        _check_algebra(module)
        self._files, self._module = files, module
        last: dict[int, int] = {}
        for s, t in sorted(files):
            last[s] = t
        rows = [last.get(s, module.bottom + s - 1) for s in range(1, max(last) + 1)]
        # Row 0 is not saved. Row 1 shows that it was computed through one degree less.
        self.last_degrees = [rows[0] - 1 if rows else module.bottom - 1, *rows]

    def row(self, s: int, below: Ints, last: int) -> Iterator[tuple[int, Words]]:
        first = self._module.bottom + s
        if s == 0:  # sseq chooses the same generators as we do
            yield from ((t, cover(self._module, t)) for t in range(first, last + 1))
            return
        too_low = sorted(t for row, t in self._files if row == s and t < first)
        for t in (*too_low, *range(first, last + 1)):
            if (s, t) not in self._files:
                raise InputError(
                    f"{s}_{t}_nassau_differential is missing or empty, though later files need it. "
                    f"Restore it, or import less, with --stem {t - s - 1}."
                )
            with located(self._files[s, t].name):
                differentials = _converted(*_read(self._files[s, t], s, t), below[below < t], t)
            if t >= first:
                yield t, differentials


def _read(path: Path, s: int, t: int) -> tuple[Words, int]:
    """The vectors in a file, and their length in bits."""
    with open(path, "rb") as file:
        stream = zstandard.ZstdDecompressor().stream_reader(file) if path.suffix else file
        try:
            head = stream.read(_HEADER.size)
            if len(head) < _HEADER.size:
                raise InputError("the file is cut short")
            magic, algebra, held_s, held_t, count, length = _HEADER.unpack(head)
            _check_header(magic, algebra, (held_s, held_t), (s, t))
            size = 8 * count * word_count(length)
            if 8 * max(count, 1) * max(word_count(length), 1) > MAX_RECORD_BYTES:
                raise InputError(f"its header claims more than {MAX_RECORD_BYTES >> 30} GB")
            body = stream.read(size + _CHECKSUM.size + 1)
        except zstandard.ZstdError as error:
            raise InputError(f"it cannot be decompressed: {error}") from None
    if len(body) != size + _CHECKSUM.size:
        raise InputError("the file is not as long as its header says")
    if _CHECKSUM.unpack(body[size:])[0] != zlib.adler32(body[:size], zlib.adler32(head)):
        raise InputError("the file is damaged: its checksum is wrong")
    return np.frombuffer(body, "<u8", size // 8).reshape(count, word_count(length)), length


def _check_header(magic: int, algebra: int, held: tuple[int, int], named: tuple[int, int]) -> None:
    if magic != _MAGIC:
        raise InputError("this is not a differential from sseq's Nassau resolver")
    if algebra >> 16 != 2:
        raise InputError(f"p is {algebra >> 16}, and odd primes are not supported yet")
    if algebra != _MILNOR_AT_2:
        raise InputError("it is not in the Milnor basis of the whole Steenrod algebra")
    if held != named:
        raise InputError(f"it holds (s, t) = {held}, which is not what its name says")


def _converted(vectors: Words, length: int, degrees: Ints, t: int) -> Words:
    words = int(block_starts(STEENROD, degrees, t)[-1])
    if not len(vectors):
        return np.zeros((0, words), np.uint64)
    columns = _our_columns(degrees, t)
    if len(vectors) > len(columns):
        raise InputError("it has more generators than the row below leaves room for")
    rows = np.zeros((len(vectors), words), np.uint64)
    for row, vector in zip(rows, vectors, strict=True):
        bits, padded = unpack(vector, length), np.zeros(64 * words, np.uint8)
        if bits[len(columns) :].any():
            raise InputError(
                "a differential reaches past the generators of lower degree in the row below, so "
                "one of those is missing or the resolution is not minimal"
            )
        padded[columns[:length]] = bits[: len(columns)]
        row[:] = pack(padded)
    return rows


def write_sseq_resolution(
    directory: Path, finished: Finished, module: Module, last_degrees: Sequence[int]
) -> None:
    _check_algebra(module)
    for t in range(module.bottom, min(module.top, last_degrees[0]) + 1):
        ours, theirs = finished.differentials(0, t), cover(module, t)
        if ours.tolist() != theirs.tolist():
            raise InputError(
                f"sseq would choose other generators of {module.name} in degree {t} than this "
                "resolution did, and its save cannot record them: use --format bruner"
            )
    (directory / FOLDER).mkdir()
    for s, last in enumerate(last_degrees[1:], 1):
        below = generator_degrees(finished, module.bottom, s - 1, last_degrees[s - 1])
        for t in range(min(module.bottom, 0), last + 1):
            length = int(STEENROD.dimensions[t - below[below <= t]].sum())
            count = finished.rank(s, t) if t >= module.bottom + s else 0
            data = _HEADER.pack(_MAGIC, _MILNOR_AT_2, s, t, count, length)
            if count:
                columns, bits = _our_columns(below[below < t], t), np.zeros(length, np.uint8)
                for row in finished.differentials(s, t):
                    bits[: len(columns)] = unpack(row, 64 * len(row))[columns]
                    data += pack(bits).astype("<u8").tobytes()
            path = directory / FOLDER / f"{s}_{t}_nassau_differential"
            path.write_bytes(data + _CHECKSUM.pack(zlib.adler32(data)))
