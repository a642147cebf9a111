"""Prompts, eval sets and the manifest: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

from reflection_guard.text.files import read_text

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    inside = PACKAGE / "shipped"
    return (inside if inside.is_dir() else PACKAGE.parent) / name


def prompt(name: str, override: Path | None = None) -> str:
    """The shipped prompt, unless the override exists and says something."""
    if override is not None and override.is_file() and (text := read_text(override).strip()):
        return text
    return read_text(shipped(f"prompts/{name}.md")).strip()
