"""Prompts, eval sets and the manifest: inside the package in a wheel, beside it in a checkout."""

from importlib.util import find_spec
from pathlib import Path

from reflection_guard.errors import GuardError
from reflection_guard.text.files import read_text

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    inside = PACKAGE / "shipped"
    return (inside if inside.is_dir() else PACKAGE.parent) / name


def require_onnxruntime() -> None:
    """The shipped judge needs it, and it is the one dependency that an install can lack."""
    if not find_spec("onnxruntime"):
        raise GuardError(
            "onnxruntime is missing, so the local judge can't run. It has no build for Python 3.14 on an Intel Mac. "
            "Install reflection-guard again with `uv tool install --python 3.13`."
        )


def prompt(name: str, override: Path | None = None) -> str:
    """The shipped prompt, unless the override exists and says something."""
    if override is not None and override.is_file() and (text := read_text(override).strip()):
        return text
    return read_text(shipped(f"prompts/{name}.md")).strip()
