"""Which files no model may read: those that hold secrets by their name, and those that git ignores."""

import glob
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import Act, acts_of, strings
from reflection_guard.gates.places import file_of, folder_of
from reflection_guard.projects import checkout_of
from reflection_guard.text.redact import redact

_SECRET_FILE = re.compile(
    r"""(?:^|[\s/'"=<>(:])(?:
        (?!process\.env|meta\.env)[\w.-]*\.env(?:rc)?(?!\.(?:example|sample|template|dist)\b)(?:[.-][\w.-]+)?
        | \.(?:netrc|npmrc|pypirc|pgpass|git-credentials|htpasswd|dev\.vars)
        | \.(?:ssh|aws|gnupg|kube)/[\w./-]+
        | id_(?:rsa|dsa|ecdsa|ed25519)
        | (?:[\w-]+[._-])?(?:secrets?|credentials?)\.(?:json|ya?ml|toml|ini|txt|xml|properties)
        | [\w.-]+\.(?:pem|p12|pfx|jks|keystore|tfvars|tfstate)
        | (?<=/)[\w.-]+\.key
    )(?=$|[\s'";|&):*])""",
    re.VERBOSE | re.IGNORECASE,
)
_PLACES = ("command", "path", "paths", "file_path", "file")
_PATH_LIKE = re.compile(r"[\w.~/*?@+-]*[./*][\w.~/*?@+-]*")
_MOST_WORDS = 200
_MOST_COMMANDS = 30


def is_a_secret_file(text: str) -> bool:
    """Return whether a path, or any word of a command, is such a file."""
    return bool(_SECRET_FILE.search(text[:20_000]))


def names_a_secret_file(args: dict[str, Any]) -> bool:
    return any(is_a_secret_file(str(args[key])) for key in _PLACES if key in args)


def acts_or_none(tool: str, args: dict[str, Any], project: str | None) -> list[Act] | None:
    """Return None for a call that is too large to tell which files it touches."""
    with suppress(TooLarge):
        return acts_of(tool, args, project, os.path.expanduser("~"))
    return None


def path_of(act: Act) -> str:
    return file_of(act) or next(iter(act.files), "")


def named_in(text: str, acts: list[Act]) -> set[str]:
    """Return the private files that a call may read or write: in its acts, or by any word of its text."""
    paths = {path_of(act) for act in acts if act.on != "shell"}
    folders = {folder_of(act) or "" for act in acts}
    for word in islice(dict.fromkeys(_PATH_LIKE.findall(re.sub(r"\$\{?PWD\}?", ".", text))), _MOST_WORDS):
        if is_a_secret_file(word):
            paths.add(word)
        for folder in folders:
            pattern = os.path.join(glob.escape(folder), os.path.expanduser(word))
            matches = islice(glob.iglob(pattern), 50) if pattern.startswith("/") else ()
            # A program, such as .venv/bin/pytest, is run and not printed.
            paths |= {match for match in matches if os.path.isfile(match) and not os.access(match, os.X_OK)}
    return private_among(filter(None, paths))


def text_of(tool: str, args: dict[str, Any]) -> str:
    """Return the part of a call in which it may name a file. A message or a task only talks about one."""
    return "\n".join(text for text in strings(args) if tool == "shell" or not any(map(str.isspace, text)))


def outline(acts: list[Act]) -> str:
    """Return a shell line without any word that could be a private file's text."""
    commands = [(act, act.command) for act in acts if act.on == "shell" and act.command][:_MOST_COMMANDS]
    piped = {id(command.simple.piped_from) for _, command in commands}
    parts = []
    for act, command in commands:
        simple = command.simple
        prints = command.program in ("echo", "printf")
        passes_text_on = prints or simple.stdin or simple.scope or id(simple) in piped or "=" in simple.text
        if passes_text_on or simple.writes or named_in(simple.text, [act]):
            words = [command.program] if prints else [command.program, *command.operands[:1]]
            parts.append(" ".join(word for word in words if re.fullmatch(r"[a-z][a-z0-9:-]{0,19}", word)))
        else:
            parts.append(redact(simple.text[:300]))
    return "; ".join(dict.fromkeys(parts))


def private_among(paths: Iterable[str]) -> set[str]:
    private = set()
    by_checkout: dict[str, dict[str, str]] = defaultdict(dict)
    for path in set(paths):
        real = os.path.realpath(path) if path.startswith("/") else path
        if is_a_secret_file(path) or is_a_secret_file(real):
            private.add(path)
        elif real.startswith("/") and (checkout := checkout_of(os.path.dirname(real))):
            by_checkout[checkout.root][path] = real
    for root, reals in by_checkout.items():
        ignored = _ignored(root, set(reals.values()))
        private |= {path for path, real in reals.items() if real in ignored}
    return private


def _ignored(root: str, paths: set[str]) -> set[str]:
    """If git can't say, they all count as ignored."""
    # A repository's own settings may name a program for git to run, which must not be started for our sake.
    command = ["git", "-c", "core.fsmonitor=", "-C", root, "check-ignore", "-z", "--stdin"]
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, input=os.fsencode("\0".join(paths)), capture_output=True, timeout=3, check=False)
        if done.returncode in (0, 1):
            return set(os.fsdecode(done.stdout).split("\0"))
    return paths
