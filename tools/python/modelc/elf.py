"""Checks a library's file for what the loader handles badly."""

import mmap
import platform
import struct
from dataclasses import dataclass
from pathlib import Path

_MAGIC = b"\x7fELF"
_MACHINES = {62: "x86_64", 183: "aarch64"}
# e_machine, e_phoff, e_shoff, e_phnum, e_shnum.
_HEADER = struct.Struct("<18xH12xQQ8xH2xH2x")
# p_type, p_offset, p_vaddr, p_filesz.
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")
# sh_type.
_SECTION = struct.Struct("<4xI56x")
# d_tag, d_val.
_DYNAMIC = struct.Struct("<qQ")
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_NEEDED, _DT_STRTAB = 1, 5


@dataclass(frozen=True)
class _Segment:
    kind: int
    offset: int
    address: int
    size: int


def _segments(data: mmap.mmap) -> list[_Segment]:
    _, start, _, count, _ = _HEADER.unpack_from(data)
    return [_Segment(*_SEGMENT.unpack_from(data, start + i * _SEGMENT.size)) for i in range(count)]


def _is_whole(data: mmap.mmap) -> bool:
    try:
        _, _, start, _, count = _HEADER.unpack_from(data)
        # A copy that set the file's size first ends in zeros, and the section headers come last.
        if count and _SECTION.unpack_from(data, start + (count - 1) * _SECTION.size) == (0,):
            return False
        return all(segment.offset + segment.size <= len(data) for segment in _segments(data))
    except (struct.error, OverflowError):
        return False


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def check(data: mmap.mmap, path: Path) -> None:
    """The loader would crash on a truncated library, run the initializers of a foreign one, and
    call one for another architecture missing."""
    if data[: len(_MAGIC)] != _MAGIC:
        raise OSError(f"{path} is not a shared library; 'modelc compile MODEL.onnx' makes one")
    if not _is_whole(data):
        raise OSError(f"{path} is truncated; copy or compile it again")
    machine = _MACHINES.get(_HEADER.unpack_from(data)[0])
    if machine not in (None, platform.machine()):
        raise OSError(f"{path} was compiled for {machine}, but this is {platform.machine()}")
    if data.find(b"modelc_get_api", 0) < 0:
        raise ValueError(f"{path} was not compiled by modelc")


def needed_libraries(data: mmap.mmap) -> list[bytes]:
    segments = _segments(data)
    entries = [
        entry
        for segment in segments
        if segment.kind == _PT_DYNAMIC
        for entry in _DYNAMIC.iter_unpack(data[segment.offset : segment.offset + segment.size])
    ]
    table = dict(entries).get(_DT_STRTAB, -1)
    starts = [
        table - segment.address + segment.offset + value
        for segment in segments
        if segment.kind == _PT_LOAD and 0 <= table - segment.address < segment.size
        for tag, value in entries
        if tag == _DT_NEEDED
    ]
    return [data[start : data.find(b"\0", start)] for start in starts]
