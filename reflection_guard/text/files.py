"""Files as people really save them, and writes that never leave half a file."""

import codecs
import io
import os
import tempfile
import tomllib
from pathlib import Path
from typing import Any, TextIO

from reflection_guard.errors import GuardError


def _windows_1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return bytes(error.object[error.start : error.end]).decode("cp1252", "replace"), error.end


codecs.register_error("windows_1252", _windows_1252)


def encoding_of(start: bytes) -> tuple[str, str]:
    """The codec and error handler for a file that starts with these bytes."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32", "replace"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16", "replace"
    if len(start) >= 4 and start[0] and start[2] and not start[1] and not start[3]:
        return "utf-16-le", "replace"
    if len(start) >= 4 and start[1] and start[3] and not start[0] and not start[2]:
        return "utf-16-be", "replace"
    # Bytes that are not UTF-8 nearly always come from a Windows editor's "ANSI".
    return "utf-8-sig", "windows_1252"


def decode(data: bytes) -> str:
    return data.decode(*encoding_of(data[:4])).replace("\r\n", "\n").replace("\r", "\n")


def open_text(path: Path) -> TextIO:
    try:
        raw = path.open("rb")
    except OSError as error:
        raise GuardError(f"Can't read {path}: {error.strerror}.") from error
    return as_text(raw)


def as_text(raw: Any) -> TextIO:
    """Of a buffered binary stream."""
    encoding, errors = encoding_of(raw.peek(4)[:4])
    return io.TextIOWrapper(raw, encoding=encoding, errors=errors)


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text.lstrip("\ufeff"))
    except RecursionError as error:
        raise GuardError("not valid TOML: nested too deeply") from error
    except ValueError as error:
        hint = ""
        if any(quote in text for quote in "“”‘’"):
            hint = ". If the editor curled the quotation marks, make them straight"
        elif "\xa0" in text:
            hint = ". It has a non-breaking space; type a plain one"
        elif "\\" in str(error):
            hint = ". Put a pattern with backslashes in 'single quotes'"
        raise GuardError(f"not valid TOML: {error}{hint}") from error


def write_whole(path: Path, text: str, mode: int = 0o600, *, sync: bool = True) -> None:
    replace_bytes(path, text.encode("utf-8", "surrogateescape"), mode, sync=sync)


def replace_bytes(path: Path, data: bytes, mode: int, *, sync: bool = True) -> None:
    """Replace the file in one step. A symbolic link is followed, not replaced."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
            file.flush()
            if sync:
                os.fsync(handle)
        os.chmod(draft, mode)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def rewrite(path: Path, text: str) -> None:
    """Replace a file of the user's, keeping its permissions."""
    write_whole(path, text, path.stat().st_mode & 0o777 if path.exists() else 0o644)
