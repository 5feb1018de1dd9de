"""Open files, gzipped or not, and make every failure name its file."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

# Text shrinks about three times, and counts ten; deflate's utmost is a thousand.
MAX_INFLATION, ALWAYS_ALLOWED_BYTES = 200, 2**28


def plain_name(path: Path) -> str:
    """The file's name in lower case, without ".gz"."""
    return path.name.lower().removesuffix(".gz")


def check_inflation(path: Path, unpacked: int) -> None:
    """Refuse a small file that claims to unpack to a huge one."""
    if unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_INFLATION * path.stat().st_size):
        raise ValueError(
            f"{path} unpacks to over {MAX_INFLATION} times its size, which is the limit. "
            "If that is right, unpack it first."
        )


class _BoundedGzip(gzip.GzipFile):
    def read1(self, size: int = -1) -> bytes:
        return self._checked(super().read1(size))

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(2**24), b""))
        return self._checked(super().read(size))

    def _checked(self, data: bytes) -> bytes:
        if (unpacked := self.tell()) > ALWAYS_ALLOWED_BYTES:
            check_inflation(Path(self.name), unpacked)
        return data


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Read a file, through gzip where its name says so."""
    try:
        with _BoundedGzip(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream  # type: ignore[misc]
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error}). Copy it again.") from None


@contextmanager
def open_text(path: Path, encoding: str, newline: str | None = None) -> Iterator[IO[str]]:
    """Read a file as text. A byte-order mark is no part of UTF-8 text."""
    try:
        codec = codecs.lookup(encoding).name
        "".encode(codec)
    except LookupError:
        raise ValueError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    try:
        with open_bytes(path) as stream:
            yield io.TextIOWrapper(
                stream, "utf-8-sig" if codec == "utf-8" else codec, None, newline
            )
    except UnicodeError:
        raise ValueError(
            f"{path} is not {codec.removesuffix('-sig').upper()} text. Name its encoding, such as "
            "cp1252 or utf-16, with encoding= or --encoding."
        ) from None


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put the file's name before an error that comes from code that does not know it."""
    try:
        yield
    except UnicodeError:
        raise
    except ValueError as error:
        if str(path) in str(error):
            raise
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None
