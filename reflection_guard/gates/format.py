"""These are the keys of a gate's file, and what makes one valid. docs/reference/gate-format.md is the reference."""

import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import re2
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from reflection_guard.errors import GuardError, TooLarge, explain
from reflection_guard.gates.deeds import known_deed
from reflection_guard.gates.paths import glob_pattern
from reflection_guard.records import Example, Mode, Record, in_lower_case
from reflection_guard.text.clean import storable_json
from reflection_guard.text.files import parse_toml

MAX_SOURCE = 256_000
_NAME = re.compile(r"\w[\w. +-]{0,99}")


def options() -> Any:
    chosen = re2.Options()
    chosen.log_errors = False
    return chosen


@lru_cache(maxsize=8192)
def compiled(pattern: str) -> Any:
    return re2.compile(pattern, options())


def _pattern(pattern: str) -> str:
    try:
        compiled(pattern)
    except re2.error as error:
        cause = error.args[0].decode("utf-8", "replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not an RE2 pattern ({cause}); RE2 has no look-around or back-references") from error
    if "\b" in pattern:
        raise ValueError("in double quotes \\b is a backspace; put the pattern in 'single quotes'")
    return pattern


def _glob(glob: str) -> str:
    _pattern(glob_pattern(glob, "~"))
    return glob


def _flag(flag: str) -> str:
    if not flag.startswith(("-", "+")):
        raise ValueError("a flag starts with a dash")
    return flag


def _tool(name: str) -> str:
    common = ("shell", "write", "read", "spawn", "message", "reply")
    return name.lower() if name.lower() in common else name


OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Pattern = Annotated[str, Field(min_length=1), AfterValidator(_pattern)]
Limit = Annotated[int, Field(ge=0)] | None


class TomlTable(Record):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _keys_in_any_case(cls, value: Any) -> Any:
        return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else value


class Clause(TomlTable):
    on: Annotated[list[Annotated[Words, AfterValidator(_tool)]], OneOrMany] = []
    program: Annotated[list[Words], OneOrMany] = []
    flags: Annotated[list[Annotated[Words, AfterValidator(_flag)]], OneOrMany] = []
    via: Annotated[list[Words], OneOrMany] = []
    args: Pattern | None = None
    fields: dict[str, Pattern] = {}
    path: Annotated[list[Annotated[Words, AfterValidator(_glob)]], OneOrMany] = []
    text: Pattern | None = None
    missing: Pattern | None = None
    prose: bool = False
    replace: str | None = None
    max_chars: Limit = None
    max_words: Limit = None
    max_lines: Limit = None
    max_sentences: Limit = None
    said: Pattern | None = None
    branch: Annotated[list[Words], OneOrMany] = []
    asked: Pattern | None = None
    does: Annotated[list[Annotated[Words, AfterValidator(known_deed)]], OneOrMany] = []
    adds: Pattern | None = None
    passed: bool = False
    critic: Annotated[Words, Field(max_length=2000)] | None = None
    after: "Annotated[list[Clause], OneOrMany]" = []
    since: "Annotated[list[Clause], OneOrMany]" = []

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self == Clause.model_construct():
            raise ValueError("an empty table would match everything")
        if self.since and not self.after:
            raise ValueError("`since` needs `after`")
        if any(earlier.after for earlier in self.after + self.since):
            raise ValueError("`after` and `since` can't hold another `after`")
        if any(earlier.asked or earlier.critic for earlier in self.after + self.since):
            raise ValueError("`after` and `since` can't hold `asked` or `critic`, which are about the present call")
        if any(earlier.passed for earlier in self.since):
            raise ValueError("`passed` belongs inside `after`")
        if self.adds and self.on and not {"write", "*"} & {*self.on}:
            raise ValueError('`adds` needs on = "write"')
        if (self.program or self.flags or self.via) and self.on and not {"shell", "write", "read", "*"} & {*self.on}:
            raise ValueError('`program`, `flags` and `via` need on = "shell"')
        if self.on == ["reply"] and (self.path or self.fields or self.does):
            raise ValueError("a reply has no `path`, `fields` or `does`")
        return self


class Examples(TomlTable):
    stop: Annotated[list[Example], OneOrMany] = []
    allow: Annotated[list[Example], OneOrMany] = []


class Gate(TomlTable):
    message: Words
    action: Annotated[Literal["block", "ask", "remind", "revise", "rewrite"], BeforeValidator(in_lower_case)] = "block"
    mode: Annotated[Mode, BeforeValidator(in_lower_case)] = "enforce"
    project: str | None = None
    when: Annotated[list[Clause], OneOrMany, Field(min_length=1)]
    unless: Annotated[list[Clause], OneOrMany] = []
    examples: Examples = Field(default_factory=Examples)

    @property
    def on_replies(self) -> bool:
        return self.action in ("revise", "rewrite")

    @property
    def asks_the_critic(self) -> bool:
        return any(clause.critic for clause in (*self.when, *self.unless))

    @model_validator(mode="after")
    def _action_fits_the_clauses(self) -> Self:
        for clause in self.when:
            if not clause.on and not (clause.program or clause.does or clause.adds):
                raise ValueError('each [[when]] needs `on`: a tool\'s name, or "reply"')
            clause.on = clause.on or ["write" if clause.adds else "shell" if clause.program else "*"]
        if any(clause.passed for clause in (*self.when, *self.unless)):
            raise ValueError('`passed` belongs inside `after`, as in after = { program = "pytest", passed = true }')
        tools = {on for clause in self.when for on in clause.on}
        if "action" not in self.model_fields_set and "reply" in tools:
            self.action = "revise"
        if tools != {"reply"} if self.on_replies else "reply" in tools:
            raise ValueError("action: block, ask and remind are for tools; revise and rewrite are for replies")
        if self.on_replies and self.asks_the_critic:
            raise ValueError('`critic` is for tool calls. The setting critic = "work" has a model read each reply')
        for clause in self.when:
            if self.action == "rewrite" and (clause.replace is None or clause.text is None):
                raise ValueError("a rewrite needs `text` and `replace` in each [[when]]")
            groups = [int(number) for number in re.findall(r"\\(\d)", clause.replace or "")]
            if clause.text and max(groups, default=0) > compiled(clause.text).groups:
                raise ValueError("replace: it names a group that `text` doesn't have")
        return self


def load_gate(source: str) -> Gate:
    if len(source) > MAX_SOURCE:
        raise TooLarge(f"a gate may have {MAX_SOURCE:,} characters at most")
    try:
        return Gate.model_validate(storable_json(parse_toml(source)))
    except ValidationError as error:
        raise GuardError(explain(error)) from error


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise GuardError(f"{name!r} can't be a gate's name: use letters, digits and dashes")
    return name
