"""This is the command line. Each command imports what it needs, so that the quick ones stay quick."""

import gc
import json
import os
import sys

from reflection_guard.errors import GuardError


def main() -> None:
    # We only ever multiply small matrices, and the libraries would start a thread for each core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # most of a command's time is imports, whose objects are never garbage
    from reflection_guard.cli.app import command
    from reflection_guard.shipped_files import require_onnxruntime
    from reflection_guard.text.clean import printable

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        require_onnxruntime()
        command(prog_name="reflection-guard")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (GuardError, OSError) as error:
        message = printable(
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        )
        print(json.dumps({"error": message}) if "--json" in sys.argv else message, file=sys.stderr)
        sys.exit(1)
