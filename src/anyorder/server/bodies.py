"""A request's body, bounded in size however it is packed."""

import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import anyio
import zstandard

MAX_BODY = 32 * 2**20  # bytes, packed or unpacked
BODY_TIMEOUT = 60.0  # seconds


class Rejected(Exception):
    """A refusal of ours. Each server writes it in its own protocol's form."""

    def __init__(self, status: int, detail: Any, headers: dict[str, str] | None = None) -> None:
        super().__init__(status, detail)
        self.status, self.detail, self.headers = status, detail, headers or {}


def too_large() -> Rejected:
    return Rejected(413, f"The body is over {MAX_BODY:,} bytes.")


def overloaded() -> Rejected:
    return Rejected(529, "The server is overloaded.", {"retry-after": "1"})


def encoding_of(headers: Mapping[str, str]) -> str:
    return headers.get("content-encoding", "").strip().lower() or "identity"


async def read(
    chunks: AsyncIterator[bytes], headers: Mapping[str, str], hold: Callable[[int], None] = lambda size: None
) -> bytes:
    """The whole body, still packed. `hold` is told the size of each piece, and may refuse it."""
    if int(headers.get("content-length", 0)) > MAX_BODY:
        raise too_large()
    raw = bytearray()
    with anyio.move_on_after(BODY_TIMEOUT):
        async for chunk in chunks:
            hold(len(chunk))
            raw += chunk
            if len(raw) > MAX_BODY:
                raise too_large()
        return bytes(raw)
    raise Rejected(408, "The body did not arrive.")


def unpack(raw: bytes, encoding: str) -> bytes:
    """Never more than the cap is unpacked."""
    if encoding not in ("identity", "gzip", "zstd"):
        raise Rejected(415, "The Content-Encoding must be gzip or zstd, or be left out.")
    try:
        if encoding == "gzip":
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BODY + 1)
        elif encoding == "zstd":
            raw = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True).read(MAX_BODY + 1)
    except (OSError, EOFError, zlib.error, zstandard.ZstdError):
        raise Rejected(400, f"The body is not valid {encoding}.") from None
    if len(raw) > MAX_BODY:
        raise too_large()
    return raw
