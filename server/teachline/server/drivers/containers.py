"""Tells whether a video file is as long as it says. Its number of frames is only an estimate."""

import os
from collections.abc import Callable
from typing import BinaryIO

# Takes the first 16 bytes of a piece, and returns its whole size, or None if it states none.
PieceSize = Callable[[bytes], int | None]


def is_cut(file: BinaryIO) -> bool | None:
    """Follow the outermost pieces of AVI, MP4 or Matroska. Return None if the file does not say."""
    length, start = file.seek(0, os.SEEK_END), 0
    file.seek(0)
    piece_size = _reader_for(file.read(8))
    while piece_size and start + 8 <= length:
        file.seek(start)
        size = piece_size(file.read(16).ljust(16, b"\0"))
        if size is None:
            return None
        start += size
    return start > length if piece_size else None


def _reader_for(start: bytes) -> PieceSize | None:
    if start.startswith(b"RIFF"):
        return _riff_size
    if start.startswith(b"\x1a\x45\xdf\xa3"):
        return _element_size
    return _box_size if start[4:] in (b"ftyp", b"moov", b"mdat", b"wide") else None


def _riff_size(head: bytes) -> int | None:
    size = int.from_bytes(head[4:8], "little")
    return 8 + size + size % 2 if size and head.startswith(b"RIFF") else None


def _box_size(head: bytes) -> int | None:
    size = int.from_bytes(head[:4])
    size = int.from_bytes(head[8:]) if size == 1 else size
    return size if size >= 8 and head[4:8].isalnum() else None


def _element_size(head: bytes) -> int | None:
    """The header and the segment have names of four bytes, then a size of one to eight."""
    if head[:4] not in (b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67") or not head[4]:
        return None
    count = 9 - head[4].bit_length()
    unknown = (1 << 7 * count) - 1
    size = int.from_bytes(head[4 : 4 + count]) & unknown
    return None if size == unknown else 4 + count + size
