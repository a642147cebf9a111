"""Each form puts a host's tool call under a common name. It returns None for a call that doesn't fit."""

import posixpath
from collections.abc import Callable
from typing import Any

Args = dict[str, Any]
Common = tuple[str, Args] | None
ToolForm = Callable[[Args], Common]


def _first(args: Args, *keys: str) -> Any:
    return next((args[key] for key in keys if args.get(key)), None)


def _path(args: Args) -> Any:
    return _first(args, "file_path", "path", "notebook_path")


def shell(args: Args) -> Common:
    command = _first(args, "command", "cmd")
    folder = _first(args, "workdir", "cwd")
    if not isinstance(command, str | list):
        return None
    wrapped = isinstance(command, list) and len(command) == 3 and command[1] in ("-lc", "-c")
    more = {"cwd": folder, "background": bool(_first(args, "run_in_background", "background"))}
    given = {key: value for key, value in more.items() if value}
    return "shell", {"command": command[2] if wrapped else command} | given


def write(args: Args) -> Common:
    listed = args["edits"] if isinstance(args.get("edits"), list) else []
    edits = [edit for edit in (args, *listed) if isinstance(edit, dict)]
    keys = ("content", "new_string", "new_source", "newText", "text")
    texts = [edit[key] for edit in edits for key in keys if isinstance(edit.get(key), str)]
    olds = [edit[key] for edit in edits for key in ("old_string", "oldText") if isinstance(edit.get(key), str)]
    replaced = {"old": "\n".join(olds)} if olds else {}
    return ("write", {"path": _path(args), "text": "\n".join(texts)} | replaced) if _path(args) else None


def read(args: Args) -> Common:
    return ("read", {"path": _path(args)}) if _path(args) else None


def search(folder_key: str, files_key: str) -> ToolForm:
    """A search reads the place that it is given, and the files that it is limited to."""

    def form(args: Args) -> Common:
        place = _first(args, folder_key, "path")
        files = args.get(files_key)
        if not (isinstance(files, str) and files) or files.startswith("!"):
            return read({"path": place})
        named = posixpath.join(str(place or ""), files.removeprefix("**/"))
        return "read", {"path": place, "paths": [named]} if place else {"path": named}

    return form


def spawn(*keys: str) -> ToolForm:
    return lambda args: ("spawn", {"task": str(_first(args, *keys) or "")})


def message(args: Args) -> Common:
    text = _first(args, "message", "text")
    where = {"to": _first(args, "target", "to") or ""} | ({"channel": args["channel"]} if args.get("channel") else {})
    return ("message", {"text": text} | where) if isinstance(text, str) else None
