"""Reads a request's body, and never keeps more of it than the limit."""

import asyncio
import zlib
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from http import HTTPStatus

from modelc.serve.errors import RequestError, too_large

# Gives the length of the JSON, in a body that has binary data after it.
JSON_LENGTH = "inference-header-content-length"
# zlib's `wbits` for each Content-Encoding.
_COMPRESSIONS = {"deflate": zlib.MAX_WBITS, "gzip": zlib.MAX_WBITS | 16}
# An upload holds one of a replica's few places, so one that has stalled is given up.
STALL_SECONDS = 10


async def read_body(
    headers: Mapping[str, str], chunks: AsyncIterable[bytes], most_bytes: int
) -> tuple[bytes, memoryview]:
    """The JSON, and the binary data after it."""
    declared = _length_in(headers, "content-length") or 0
    if declared > most_bytes:
        raise too_large(f"the body of {declared} bytes", most_bytes)
    parts, size, stream = [], 0, aiter(chunks)
    while (chunk := await _next_chunk(stream)) is not None:
        size += len(chunk)
        if size > most_bytes:
            raise too_large("the body", most_bytes)
        parts.append(chunk)
    body = _decompressed(b"".join(parts), headers.get("content-encoding", "identity"), most_bytes)
    length = _length_in(headers, JSON_LENGTH)
    if length is None:
        length = len(body)
    elif length > len(body):
        raise RequestError(f"{JSON_LENGTH.title()} is {length}, but the body has {len(body)} bytes")
    return body[:length], memoryview(body)[length:]


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes | None:
    try:
        return await asyncio.wait_for(anext(stream, None), STALL_SECONDS)
    except asyncio.TimeoutError:  # noqa: UP041 (Python 3.10 has a class of its own.)
        message = f"no more of the body has come for {STALL_SECONDS} s"
        raise RequestError(message, HTTPStatus.REQUEST_TIMEOUT) from None


def _length_in(headers: Mapping[str, str], name: str) -> int | None:
    if name not in headers:
        return None
    try:
        if (length := int(headers[name])) >= 0:
            return length
    except ValueError:
        pass
    raise RequestError(f"{name.title()} must be a number of bytes, not '{headers[name]}'")


def _decompressed(body: bytes, encoding: str, most_bytes: int) -> bytes:
    encoding = encoding.lower()
    if encoding == "identity":
        return body
    if encoding not in _COMPRESSIONS:
        message = f"the Content-Encoding '{encoding}' is not one of {list(_COMPRESSIONS)}"
        raise RequestError(message, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
    stream = zlib.decompressobj(_COMPRESSIONS[encoding])
    try:
        body = stream.decompress(body, most_bytes + 1)
    except zlib.error as error:
        raise RequestError(f"the body is not valid {encoding} data: {error}") from None
    if len(body) > most_bytes:
        raise too_large("the decompressed body", most_bytes)
    if not stream.eof or stream.unused_data:
        raise RequestError(f"the body is not one whole {encoding} stream")
    return body
