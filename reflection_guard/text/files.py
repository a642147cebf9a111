"""Files are read as people really save them, and no write leaves half a file."""

import io
import math
import os
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from reflection_guard.errors import GuardError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAMPLE = 1 << 20  # bytes at the start of a stream, by which its encoding is told


def encoding_of(data: bytes) -> str:
    # charset-normalizer takes some valid UTF-8 for Windows-1252, and all of it once a single line is torn.
    text = data.decode("utf-8", "replace")
    if "\0" not in text and 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    return best.encoding if best and best.encoding != "utf_8" else "utf-8-sig"


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace").replace("\r\n", "\n").replace("\r", "\n")


def open_text(path: Path) -> TextIO:
    try:
        return as_text(path.open("rb", _SAMPLE))
    except OSError as error:
        raise GuardError(f"Can't read {path}: {error.strerror}.") from error


def as_text(raw: Any) -> TextIO:
    """Read a buffered binary stream as text."""
    return io.TextIOWrapper(raw, encoding_of(raw.peek(_SAMPLE)), "replace")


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


@contextmanager
def replacing(path: Path, mode: int = 0o600, *, sync: bool = True) -> Iterator[BinaryIO]:
    """Yield a draft, which replaces the file in one step once it is whole. A symbolic link is followed."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            if sync:
                os.fsync(handle)
        os.chmod(draft, mode)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def write_whole(path: Path, text: str, mode: int = 0o600, *, sync: bool = True) -> None:
    with replacing(path, mode, sync=sync) as file:
        file.write(text.encode("utf-8", "surrogateescape"))


def require_writable(path: Path) -> None:
    """Refuse a file of the owner's that they made read-only, or a link into a folder that is not there."""
    target = Path(os.path.realpath(path))
    if path.is_symlink() and not target.parent.is_dir():
        raise GuardError(f"{path} is a link to {target}, whose folder is not there. Mend the link; it was left alone.")
    # By the mode too, so that root respects it. To replace a file takes no leave to write to it.
    if path.exists() and not (path.stat().st_mode & 0o200 and os.access(path, os.W_OK)):
        raise GuardError(f"{path} is read-only, so it was left alone. Give yourself write access to it.")


def rewrite(path: Path, content: str | bytes, mode_if_new: int = 0o644) -> None:
    """Replace a file of the owner's, keeping its permissions."""
    require_writable(path)
    with replacing(path, path.stat().st_mode & 0o777 if path.exists() else mode_if_new) as file:
        file.write(content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content)
