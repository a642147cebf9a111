"""Gets the encoder, once. It runs as a process of its own, to keep the hub's client out of the daemon."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from reflection_guard.settings import Settings

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
# The head was trained on exactly these. The tokenizer comes last: its presence means "complete".
_SHA256 = {
    MODEL: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
_SECONDS_BETWEEN_TRIES = 3600


def encoder_folder(settings: Settings) -> Path:
    return settings.encoder_dir or user_cache_path("reflection-guard") / "encoder"


def model_in(folder: Path) -> Path:
    return folder / MODEL if (folder / MODEL).exists() else folder / Path(MODEL).name


def is_there(settings: Settings) -> bool:
    return (encoder_folder(settings) / TOKENIZER).exists()


def start_download(settings: Settings) -> "subprocess.Popen[bytes] | None":
    """Unless it is there, not wanted, or was tried within the hour."""
    if settings.encoder_dir or not settings.download_encoder or is_there(settings):
        return None
    tried = encoder_folder(settings).with_name("download.log")
    with suppress(OSError):
        if tried.exists() and 0 <= time.time() - tried.stat().st_mtime < _SECONDS_BETWEEN_TRIES:
            return None
        tried.parent.mkdir(parents=True, exist_ok=True)
        with tried.open("wb") as log:
            command = [sys.executable, "-P", "-m", __name__, str(encoder_folder(settings))]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    return None


def download(folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    for name, expected in _SHA256.items():
        fetched = Path(hf_hub_download(REPOSITORY, name, token=False))
        if hashlib.sha256(fetched.read_bytes()).hexdigest() != expected:
            raise ValueError(f"{name} is not the file that this release was trained with")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        draft = folder / f"{os.getpid()}.draft"
        shutil.copyfile(fetched, draft)
        draft.replace(folder / name)


if __name__ == "__main__":
    try:
        download(Path(sys.argv[1]))
    except Exception as error:
        sys.exit(f"The encoder could not be downloaded: {error}")
