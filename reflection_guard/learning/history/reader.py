"""The reader tells a file's format by its content, and streams its exchanges."""

import io
import os
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

import zstandard

from reflection_guard import hosts
from reflection_guard.errors import GuardError, TooLarge
from reflection_guard.hosts.claude_code.transcripts import identifying_words, owners_words
from reflection_guard.hosts.conversation import STRANGERS, TOOL_RESULTS, Conversation, Entry, Reading, parts_of, text_of
from reflection_guard.records import MAX_BODY, Exchange, load_json, parse
from reflection_guard.settings import Settings, skips
from reflection_guard.text.clean import MAX_NESTING
from reflection_guard.text.files import as_text, open_text

OURS = "exchanges"
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".sqlite", ".zip", ".jsonl.zst", ".json.zst")
_MARKDOWN = (".md", ".mdc", ".markdown", ".md.txt", ".cursorrules")
_TOOL_OUTPUT = "tool-results"  # where Claude Code keeps long results, which may look like anything
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_MOST_PROBLEMS = 1000
Begin = Callable[[Reading, str], Conversation]  # takes the session's key, if that is known


class Value(NamedTuple):
    place: str  # "line 3" or "item 3"
    value: Any
    error: str = ""


def values(text: TextIO) -> Iterator[Value]:
    """Yield the values of JSON Lines, of one array, or of one object, one at a time."""
    text = text if text.seekable() else io.StringIO(text.read())  # a pipe
    start = text.read(65_536).lstrip()
    text.seek(0)
    first, _, rest = start.partition("\n")
    is_an_array = (
        first.startswith("[")
        and not (_is_json(first) and rest.strip())
        and first[1:].lstrip()[:1] in ("", "{", "[", "]")
    )
    spans_lines = first.strip() == "{" and rest.lstrip().startswith('"')
    return _streamed(text, "item" if is_an_array else "") if is_an_array or spans_lines else _lines(text)


def _is_json(text: str) -> bool:
    try:
        load_json(text)
    except GuardError:
        return False
    return True


def _lines(text: TextIO) -> Iterator[Value]:
    number = 0
    while line := text.readline(MAX_BODY):
        number += 1
        try:
            if len(line) == MAX_BODY and not line.endswith("\n"):
                while (line := text.readline(MAX_BODY)) and not line.endswith("\n"):
                    pass
                raise TooLarge(f"longer than the limit of {MAX_BODY >> 20} MB")
            line = line.strip().lstrip("\ufeff")  # joined files bring their marks with them
            if line:
                yield Value(f"line {number}", load_json(line))
        except GuardError as error:
            yield Value(f"line {number}", None, str(error))


class _Utf8:
    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size // 4).encode("utf-8", "replace")


def _streamed(text: TextIO, prefix: str) -> Iterator[Value]:
    import ijson

    # The C backend gives up on a lone surrogate, which an export may well hold.
    backend = ijson.get_backend("python")
    number = 0
    try:
        events = _shallow(backend.basic_parse(_Utf8(text), use_float=True, multiple_values=True))
        for number, item in enumerate(backend.items(backend.parse(events), prefix), 1):
            yield Value(f"item {number}", item)
    except (ijson.JSONError, ValueError, TooLarge) as error:
        yield Value(f"item {number + 1}", None, f"not valid JSON from here on: {str(error)[:100]}")


def _shallow(events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    depth = 0
    for event in events:
        depth += event[0].startswith("start_") - event[0].startswith("end_")
        if depth > MAX_NESTING:
            raise TooLarge(f"nested more than {MAX_NESTING} levels deep")
        yield event


def _read_message(message: Entry, talk: Conversation) -> list[Exchange]:
    """Read one message, in OpenAI's shape or Anthropic's."""
    role = str(message.get("role")).lower()
    content = message.get("content")
    for result in parts_of(content, "tool_result"):
        talk.result(result.get("tool_use_id"), ok=not result.get("is_error"), output=text_of(result.get("content")))
    if role in ("assistant", "model", "ai"):
        talk.assistant(text_of(content))
        talk.forms = talk.forms or {name: form for host in hosts.every() for name, form in host.tools.items()}
        for use in parts_of(content, "tool_use"):
            talk.tool(use.get("name"), use.get("input"), use.get("id"))
        for call in message.get("tool_calls") or []:
            talk.tool(call["function"]["name"], call["function"].get("arguments"), call.get("id"))
    elif role in ("user", "human"):
        text = "" if text_of(content).startswith("<environment_context>") else text_of(content)
        time = next((message[key] for key in ("time", "timestamp", "created_at") if message.get(key)), None)
        return talk.user(owners_words(text), message.get("id"), time, known_by=identifying_words(text))
    elif role in ("tool", "function"):
        talk.result(message.get("tool_call_id"), ok=None, output=text_of(content))
        talk.not_the_owner(TOOL_RESULTS)
    else:
        talk.not_the_owner("summaries and injected messages")
    return []


def _read_messages(chat: Entry, earlier: Conversation) -> Iterator[Exchange]:
    talk = earlier.another(str(chat.get("session") or chat.get("id") or ""), chat.get("project"))
    for message in chat["messages"]:
        yield from _read_message(message, talk)


def _read_chatgpt(chat: Entry, earlier: Conversation) -> Iterator[Exchange]:
    """A conversation is a tree of edits and retries. Only the branch that was kept is read."""
    nodes = chat["mapping"]
    branch: dict[str, Entry] = {}
    key: str = chat.get("current_node") or next(reversed(nodes), "")
    while key in nodes and key not in branch:
        branch[key] = nodes[key]
        key = nodes[key].get("parent")
    talk = earlier.another(str(chat.get("conversation_id") or chat.get("id") or ""))
    for message in filter(None, (node.get("message") for node in reversed(branch.values()))):
        role = message["author"]["role"]
        content = message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type", "text") in ("text", "multimodal_text")
        if hidden or role not in ("user", "assistant") or not is_text:
            talk.not_the_owner(TOOL_RESULTS if role == "tool" else "summaries and injected messages")
        elif role == "assistant":
            talk.assistant(text_of(content.get("parts")) if message.get("recipient", "all") == "all" else "")
        else:
            yield from talk.user(
                text_of(content.get("parts")), message.get("id"), message.get("create_time") or chat.get("create_time")
            )


def files_in(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Yield each file, and whether the user named it rather than its folder."""
    for path in paths:
        if path.is_dir():
            yield from ((file, False) for file in _files_under(path))
        elif path.exists():
            yield path, True
        else:
            raise GuardError(f"There is no file or folder {path}.")


def _files_under(top: Path) -> list[Path]:
    """Links are followed, and each real folder and file is visited once."""
    seen: set[str] = set()
    files: dict[str, Path] = {}
    for folder, folders, names in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name != _TOOL_OUTPUT)
        for file in (Path(folder, name) for name in sorted(names) if name.lower().endswith(_SUFFIXES)):
            if os.path.isfile(file):
                files.setdefault(os.path.realpath(file), file)
    return sorted(files.values())


def read(
    path: Path, reading: Reading, is_skipped: Callable[[str], bool] = lambda session: False, begin: Begin = Conversation
) -> Iterator[Exchange]:
    """Whatever can't be read is listed in `reading.problems`, and the rest goes on."""
    try:
        with open_text(path) as text:
            start = text.buffer.peek(16)[:16]  # type: ignore[attr-defined]
            size = max(1, path.stat().st_size)
            if start.startswith(b"SQLite format 3"):
                yield from _database(path, reading, is_skipped, begin)
            elif start.startswith(b"PK\x03\x04"):
                yield from _chatgpt_archive(path, begin(reading, ""))
            elif start.startswith(_ZSTANDARD):
                with tempfile.TemporaryFile() as plain:  # telling the format needs a file that can be rewound
                    packed = zstandard.ZstdDecompressor().stream_reader(text.buffer, read_across_frames=True)
                    shutil.copyfileobj(packed, plain)
                    size = max(1, plain.tell())
                    plain.seek(0)
                    yield from _text_file(as_text(plain), size, begin(reading, ""), is_skipped)
            else:
                yield from _text_file(text, size, begin(reading, ""), is_skipped)
    except (GuardError, OSError, zstandard.ZstdError) as error:
        reading.problems.append(str(error))


def _text_file(text: TextIO, size: int, talk: Conversation, is_skipped: Callable[[str], bool]) -> Iterator[Exchange]:
    reading = talk.reading
    for exchange in _exchanges(values(text), talk):
        reading.done = text.buffer.tell() / size if text.seekable() else 0
        if is_skipped(exchange.session):
            reading.skipped["messages of skipped sessions"] += 1
        else:
            yield exchange


def _exchanges(found: Iterable[Value], talk: Conversation) -> Iterator[Exchange]:
    problems = talk.reading.problems
    for place, value, error in found:
        try:
            if error:
                raise GuardError(error)
            yield from _from_entry({"messages": value} if isinstance(value, list) else value, talk)
        except (GuardError, ValueError) as fault:
            problems.append(f"{place}: {fault}")
        except (LookupError, TypeError, AttributeError):
            problems.append(f"{place}: not the shape of {talk.reading.format or 'any format that we read'}")
        del problems[_MOST_PROBLEMS:]
    try:
        yield from talk.release(at_the_end=True)
    except (ValueError, TypeError, AttributeError) as fault:
        problems.append(f"a queued message: {fault}")


def _from_entry(entry: Entry, talk: Conversation) -> Iterable[Exchange]:
    reading = talk.reading
    if not isinstance(entry, dict):
        raise GuardError("expected a JSON object")
    for host in hosts.every():
        if host.transcripts and host.transcripts.recognises(entry):
            reading.format = host.title
            talk.forms = host.tools
            return list(host.transcripts.read(talk.sees(entry), talk))
    if isinstance(entry.get("mapping"), dict):
        reading.format = "ChatGPT"
        return _read_chatgpt(entry, talk)
    if isinstance(entry.get("messages"), list) or "role" in entry:
        reading.format = reading.format or "messages"
        return _read_message(entry, talk) if "role" in entry else _read_messages(entry, talk)
    if "user" not in map(str.lower, entry) and reading.format != OURS and ("type" in entry or "record_type" in entry):
        return []  # a host's bookkeeping
    # Keys may be in any case, and null or nothing means left out.
    given = {key.strip().lower(): value for key, value in talk.sees(entry).items() if value is not None}
    exchange = parse(Exchange, {key: value for key, value in given.items() if value != "" or key == "user"})
    reading.format = OURS
    if entry.get("owner", True) is not True:
        talk.not_the_owner(STRANGERS)
        return []
    # An id alone won't do: many files number their lines from 1.
    parts = (exchange.id, exchange.session, exchange.time, exchange.user, exchange.project)
    key = reading.identify(*parts, *[exchange.assistant][: not exchange.id], unique=bool(exchange.id or exchange.time))
    exchange = exchange.but(id=f"file:{key}", time=exchange.time or reading.default_time)
    talk.row(exchange, {key.strip().lower(): value for key, value in entry.items()})
    return [exchange]


def _database(path: Path, reading: Reading, is_skipped: Callable[[str], bool], begin: Begin) -> Iterator[Exchange]:
    for host in hosts.every():
        stored = host.transcripts.database(path) if host.transcripts and host.transcripts.database else ()
        for session in stored:
            reading.format = host.title
            reading.done = session.done
            talk = begin(reading, session.key)
            talk.skip = "messages of skipped sessions" if is_skipped(session.key) or session.automated else ""
            yield from _exchanges((Value(f"session {session.key}", entry) for entry in session.entries), talk)


def _chatgpt_archive(path: Path, talk: Conversation) -> Iterator[Exchange]:
    found = False
    try:
        for member in _conversation_files(path, depth=2):
            found = True
            with io.TextIOWrapper(member, "utf-8-sig", "replace") as text:
                yield from _exchanges(values(text), talk)
    # zipfile raises RuntimeError for a password, and for a way of packing that it lacks.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise GuardError(f"the archive can't be unpacked ({error}). Unpack it yourself, or fetch it again") from error
    if not found:
        raise GuardError("the archive has no conversations.json, so it is no ChatGPT export")


def _conversation_files(source: Path | IO[bytes], depth: int) -> Iterator[IO[bytes]]:
    """An export from OpenAI's privacy portal is an archive of archives."""
    with zipfile.ZipFile(source) as archive:
        for name in archive.namelist():
            base = Path(name).name.lower()
            if fnmatch(base, "conversations*.json"):
                yield archive.open(name)
            elif depth and fnmatch(base, "conversations*.zip"):
                with archive.open(name) as inner:
                    yield from _conversation_files(inner, depth - 1)


class Sources:
    """This reads the exchanges of some files and folders, and notes what was left out of them."""

    def __init__(self, paths: list[Path], settings: Settings, now: float) -> None:
        self._settings = settings
        self._now = now
        self.files = dict(files_in(paths))
        self.skipped: Counter[str] = Counter()
        self.problems: list[str] = []
        self.formats: set[str] = set()

    def read(self, on_progress: Callable[[float], None] = lambda done: None) -> Iterator[Exchange]:
        self.skipped = Counter()
        self.problems = []
        for number, (file, named) in enumerate(self.files.items()):
            if file.name.lower().endswith(_MARKDOWN):
                self.problems.append(f"{file} is no conversation. `reflection-guard adopt {file}` takes in its rules.")
                continue
            reading = Reading(self._now)
            for exchange in read(file, reading, lambda name: skips(self._settings, name)):
                self.formats.add(reading.format)
                on_progress(number + reading.done)
                yield exchange
            self.skipped += reading.skipped
            if not (reading.format or named):
                self.skipped["files in no format that we read"] += 1
            self.note_problems(file, reading)

    def note_problems(self, file: Path, reading: Reading) -> None:
        """A folder may hold anything, so a file in no format of ours is a problem only if it was named."""
        if reading.format or self.files[file]:
            is_no_conversation = not (reading.format or reading.problems) and file.stat().st_size > 8
            problems = ["no conversation in a format that we read"] if is_no_conversation else reading.problems
            self.problems += [f"{file}: {problem}" for problem in problems]

    @cached_property
    def opening_folders(self) -> dict[Path, str | None]:
        """These are the files that hold an exchange, each with where its first one took place."""
        firsts = {file: next(read(file, Reading(self._now)), None) for file in self.files if file.is_file()}
        return {file: first.project for file, first in firsts.items() if first}

    def folders(self) -> set[str]:
        return set(filter(None, self.opening_folders.values()))

    @property
    def can_be_read_twice(self) -> bool:
        return all(file.is_file() for file in self.files)

    @property
    def is_history(self) -> bool:
        return bool(self.formats - {OURS})
