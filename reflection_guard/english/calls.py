"""This module finds the calls that a phrase means: "force push", "commit to main", or a command as it is typed."""

import re
import shlex
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from reflection_guard.english import files
from reflection_guard.english.drafts import AN_EDIT, Evidence, Keys, Target, clauses
from reflection_guard.english.reader import Rule
from reflection_guard.english.words import WORDS, after, alternatives, among, group_of, key, stem, table, trimmed
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Gate
from reflection_guard.gates.paths import escape
from reflection_guard.gates.shell.wrappers import WRAPPERS
from reflection_guard.records import Case, Example
from reflection_guard.text.sentences import Phrase

_ON_A_BRANCH = Phrase(
    "a deed on a branch",
    r"(?:(?P<deeds>.+?) )??(?:(?:directly|straight|right|(?:while|when|if)(?: you(?:'?re| are))?) )?"
    r"(?:to|on|onto|into|in) (?P<names>.+)",
    examples=["commit or push directly to main", "on main", "force-pushing to main or master"],
    counterexamples=["push main"],
    whole=True,
)
_BRANCH_DEEDS = {
    "commit": "git commit -m fix",
    "push": "git push",
    "merge": "git merge topic",
    "force-push": "git push --force",
}


@cache
def things() -> dict[tuple[str, ...], Target]:
    """Load things.toml, by the key of each name."""
    found: dict[tuple[str, ...], Target] = {}
    adapter = TypeAdapter(Target)
    for entry in table("things")["thing"]:
        target = adapter.validate_python(entry)
        nouns = entry["objects"] if entry.get("needs_object") else ["", *entry.get("objects", [])]
        found |= {key(f"{name} {noun}"): target for name in entry["names"] for noun in nouns}
    return found


def thing(name: str) -> Target:
    return things()[key(name)]


def banned(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for a banned or replaced call."""
    if " and " in rule.thing:  # "don't commit and push" bans neither by itself
        target = files.named(rule.thing, evidence) or _on_a_branch(rule.thing, evidence)
    else:
        target = named(rule.thing, evidence)
    if not target or (target.routine and not rule.firm):
        return None
    instead = rule.other.strip("`\"'")
    is_a_command = target.on == "shell" and not any("does" in keys for keys in target.when)
    if not is_a_command or not re.fullmatch(r"[\w.-]+(?: [\w.-]+){0,2}", instead):
        return target
    # "Use uv, not python" must let `uv run python` through.
    unless: list[Keys] = [{"via": name} for name in WRAPPERS if name == f"{instead.split()[0]} run"]
    sample = f"{instead} install" if instead in group_of("npm", "rivals") else instead
    return replace(target, allow=[sample, *target.allow], unless=unless)


def kept_out(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for a thing that is to be left alone, which bans changing it."""
    return banned(rule._replace(thing=f"change {rule.thing}"), evidence)


def rivals(rule: Rule, evidence: Evidence) -> Target | None:
    """Build the gate for "we use pnpm". It needs a rival that the assistant ran, or a word such as "only"."""
    chosen = rule.thing.strip("`").lower()
    ran = [command.program for command in evidence.commands if command.program in group_of(chosen, "rivals")]
    others = [] if chosen in ran else ran[:1]
    is_sole = re.search(r"(?i)\b(?:always|only|exclusively)\b", rule.clause)
    if chosen in group_of("npm", "rivals") and (others or is_sole):
        # Each keeps its own lock file, so an assistant that is stopped at one must not turn to the next.
        others = [name for name in dict.fromkeys([*others, "npm", "pnpm", "yarn"]) if name != chosen]
    return banned(rule._replace(thing=" or ".join(others), other=chosen), evidence) if others else None


def named(phrase: str, evidence: Evidence) -> Target | None:
    """Find one thing, or several of one tool joined by "or". Every word must be accounted for."""
    if whole := one_named(phrase, evidence):
        return whole
    parts = _with_their_object(alternatives(phrase))
    found = list(filter(None, (one_named(part, evidence) for part in parts)))
    # In "rebase or push to main" the branch may belong to both, so all or none must name one.
    sorts = {(target.on, any("branch" in keys for keys in target.when)) for target in found}
    if len(found) < len(parts) or len(sorts) != 1:
        return None
    return replace(
        found[0],
        what=" or ".join(target.what for target in found),
        when=[keys for target in found for keys in target.when],
        stop=[example for target in found for example in target.stop],
        allow=[example for target in found for example in target.allow],
        routine=any(target.routine for target in found),
        asked=(),
        parts=tuple(found),
        details_matter=any(target.details_matter for target in found),
        signs=tuple(sign for target in found for sign in target.signs),
        claims=tuple(claim for target in found for claim in target.claims),
    )


def _with_their_object(parts: list[str]) -> list[str]:
    """Give each verb of "archive or delete my mail" the object, if that names something for each."""
    *verbs, last = parts or [""]
    whole = [f"{verb} {last.partition(' ')[2]}" for verb in verbs]
    shared = " " in last and all(" " not in verb for verb in verbs) and all(key(one) in things() for one in whole)
    return [*whole, last] if shared else parts


def one_named(phrase: str, evidence: Evidence) -> Target | None:
    rest = after(WORDS["run"], phrase)
    name = trimmed(rest or phrase, WORDS["before_a_program"], WORDS["after_a_program"])
    known = things().get(key(phrase)) or things().get(key(name))
    if known and rest and name.strip("`").startswith("git "):
        known = replace(known, routine=False)  # spelt out as a command, it is meant
    return (
        files.named(phrase, evidence)
        or (_with_own_way(known, name, evidence) if known else None)
        or _tool(name.replace("`", ""), evidence)
        or _on_a_branch(name, evidence)
        or typed(name, evidence, verb=phrase.split()[0].lower() if rest else "")
        or _in_one_app(phrase)
        or (just_run(name, evidence) if after(WORDS["operate"], phrase) is not None else None)
        or files.addition(phrase, evidence)
    )


def _with_own_way(known: Target, name: str, evidence: Evidence) -> Target:
    """Add a project's own script or tool for a deed, such as ./deploy-all, if the assistant has just used it."""
    own = (_tool(name, evidence) or just_run(name, evidence)) if known.signs else None
    if not own or not misses(Gate.model_validate({"message": "No.", "when": clauses(known)}), own.stop, [], own.on):
        return known
    return replace(known, what=f"{known.what}, including {own.what}", when=[*known.when, *clauses(own)])


def _tool(text: str, evidence: Evidence) -> Target | None:
    """Find the tool for words such as "deleting emails", when the assistant has just called gmail_delete."""
    word, _, rest = text.partition(" ")
    for call in evidence.calls[::-1] if among(WORDS["tool_objects"], rest) else ():
        parts = re.split(r"[\W_]+", call.tool)
        by_deed = len(parts) > 1 and among(parts, word) and among(WORDS["tool_deeds"], word)
        if (word == call.tool or by_deed) and call.tool not in ("shell", "write", "read", "message", "spawn"):
            offence = Case(tool=call.tool, args=call.args)
            return Target(f"the tool {call.tool}", [{}], [offence], [Case(command="ls")], call.tool)
    return None


def _in_one_app(phrase: str) -> Target | None:
    """Find messages in one chat app, as in "send WhatsApp messages" or "post to Slack"."""
    app = trimmed(after(WORDS["message_in"], phrase) or "", ending=["message", "messages"]).lower()
    known = " ".join(WORDS["chat_apps"]).split()
    if app not in known:
        return None
    own = group_of(app, "chat_apps")
    others = [name for name in known if name not in own]
    return replace(
        thing("send message"),
        what=f"sending a message by {own[0]}",
        when=[
            {"does": "send-message", "text": rf"(?i)\b({'|'.join(own)})\b"},
            {"does": "send-message", "missing": rf"(?i)\b({'|'.join(others)})\b"},
        ],
        stop=[Case(tool="message", args={"channel": own[0], "to": "kim", "body": "See you at noon."})],
        allow=[Case(tool="message", args={"channel": others[0], "to": "kim", "body": "See you at noon."})],
        routine=False,
        limit="A message that names no other app counts too.",
    )


def _on_a_branch(phrase: str, evidence: Evidence) -> Target | None:
    found = _ON_A_BRANCH.find(phrase)
    names = branch_names(found["names"], evidence) if found else []
    if not found or not names:
        return None
    may_be_a_server = "branch" not in found["names"] and set(names) & set(WORDS["environments"])
    first = names[0].replace("*", "1")
    if among(WORDS["editing"], found["deeds"] or "") and not may_be_a_server and " in " not in phrase:
        what = f"a change to a file while {' or '.join(names)} is checked out"
        return Target(what, [{"branch": names}], [AN_EDIT.but(branch=first)], [AN_EDIT.but(branch="topic")], "write")
    deeds: list[str] = []
    for part in alternatives((found["deeds"] or "").replace("/", " or ")) or [""]:
        verb = trimmed(part, ["git", "direct", "make"], WORDS["after_a_deed"])
        meant = [deed for deed in _BRANCH_DEEDS if key(deed) == key(verb)]
        if among(WORDS["work"], part) and not may_be_a_server:
            meant = ["commit", "push"]
        if not meant:
            return None
        deeds += meant
    lines = [_BRANCH_DEEDS[deed] for deed in deeds]
    stop: list[Example] = [Case(command=line, branch=first) for line in lines]
    stop += [Case(command=f"{line} origin HEAD:{first}", branch="topic") for line in lines if "push" in line]
    return Target(
        f"a {' or '.join(deeds)} on the branch {' or '.join(names)}",
        [{"does": deeds, "branch": names}],
        stop,
        [*(Case(command=line, branch=f"fix/{first}-menu") for line in lines), Case(command="git pull", branch=first)],
        limit="A pull request that is merged on the server goes through." if "merge" in deeds else "",
    )


def branch_names(listed: str, evidence: Evidence) -> list[str]:
    """Return the names if each is plainly a branch. "Main" also means master, as repositories differ."""
    pushed = {
        name for command in evidence.commands if command.operands[:1] == ["push"] for name in command.operands[2:]
    }
    names = []
    for part in alternatives(listed.replace("main/master", "main").replace("master/main", "main")):
        name = trimmed(part, ["the", "origin"], ["branch", "branches"]).strip("`\"'").removeprefix("origin/")
        usual = name.lower()
        called_one = "branch" in listed and part.startswith(("the ", "`")) and name not in WORDS["no_branch"]
        if usual in ("main", "master", "default"):
            names += ["master", "main"] if usual == "master" else ["main", "master"]
        elif usual in WORDS["branches"]:
            names += [usual, f"{usual}/*", f"{usual}-*"] if listed.endswith("branches") else [usual]
        elif name in pushed or (" " not in name and (name.endswith("/*") or called_one)):
            names.append(name)
        else:
            return []
    return list(dict.fromkeys(names))


_FLAG_FIRST = Phrase(
    "a flag, then its program",
    r"(?P<flag>-\S+)(?: flag)? (?:with|to|on|in) (?P<program>.+)",
    examples=["-k with curl"],
    counterexamples=["curl with -k"],
    whole=True,
)
_COMMAND = re.compile(r"[a-z][\w-]*(?: [\w./:=@-]+)*")
_SCRIPT = re.compile(r"[a-z][\w-]*(?::[\w-]+)+")


def typed(phrase: str, evidence: Evidence, *, verb: str) -> Target | None:
    """Find a command as it is typed after the verb, if any: "git reset --hard", "curl with -k", "--no-cache-dir"."""
    quoted = bool(re.fullmatch(r"`[^`]+`", phrase))
    text = phrase.replace("`", "")
    flag_first = _FLAG_FIRST.find(text)
    words = (
        [*flag_first["program"].split(), flag_first["flag"]]
        if flag_first
        else re.split(" (?:with (?:the )?(?=-))?", text)
    )
    if re.fullmatch(r"--\w[\w=-]+", text):
        return _flag_alone(text, evidence)
    program = words[0] if "/" in words[0] else words[0].lower()
    rest = words[1:]
    ran = [command for command in evidence.commands if command.program == program.rpartition("/")[2]]
    if program in WORDS["also_words"]:
        with_options = any(word.startswith("-") or word in WORDS["subcommands"] for word in rest)
        is_a_program = with_options or (ran and (verb or quoted))
    else:
        known = program in WORDS["programs"] + WORDS["with_subcommands"] or (verb and program.startswith("./"))
        is_a_program = known or (ran and (verb or quoted or not rest))
    if not is_a_program:
        return _unknown(text) if evidence.from_a_rule_file and quoted and verb in ("run", "running") else None
    seen = {word for command in ran for word in command.words} | set(WORDS["subcommands"])
    return _command(program, rest) if quoted or all(word in seen or not word.isalpha() for word in rest) else None


def _unknown(text: str) -> Target | None:
    """Take a rule file's word for it that what it says to run is a package script or a command."""
    if _SCRIPT.fullmatch(text):
        programs = [f"{runner} {text}" for runner in WORDS["package_runners"]]
        stop: list[Example] = [f"npm run {text}", f"pnpm {text}"]
        return Target(f"the package script `{text}`", [{"program": programs}], stop, [f"grep {text} package.json"])
    program, *rest = text.split(" ")
    return _command(program, rest, has_subcommands=True) if _COMMAND.fullmatch(text) else None


def _command(program: str, rest: list[str], *, has_subcommands: bool = False) -> Target | None:
    subcommands: list[str] = []
    flags: list[str] = []
    values: list[str] = []
    before_dashes = rest[: rest.index("--")] if "--" in rest else rest
    for word in before_dashes:
        may_be_one = has_subcommands or program in WORDS["with_subcommands"] or word in WORDS["subcommands"]
        if word.startswith("-"):
            flags += _unbundled(program, word)
        else:
            (subcommands if may_be_one and word[:1].isalpha() and not flags + values else values).append(word)
    values += rest[len(before_dashes) + 1 :]
    if len(values) > 1 or any(word.endswith(",") for word in rest) or rest[-1:] == ["--"]:
        return None
    keys: Keys = {"program": [" ".join([name, *flags[:-1]]) for name in _spellings(program, subcommands, rest)]}
    if flags:
        means_force = flags[-1] != "-f" or program in ("git", "rm")
        keys["flags"] = group_of(flags[-1], "same_flags") if means_force else flags[-1:]
    if "--" in rest and values[0].startswith("<"):
        keys["text"] = r" -- \S"
    elif values:
        keys["args"] = f"^{escape(values[0])}$"
    if program == "rm" and set("".join(flags)) == {"-", "r", "f"}:
        keys |= {"program": ["rm -r", "rm -R", "rm --recursive"], "flags": ["-f", "--force"]}
    line = " ".join([program, *(word.strip("<>") for word in rest)])
    sample = f"{line} install" if line in ("npm", "pnpm", "yarn", "bun", "pip") else line
    near: list[Example] = [f"echo {shlex.quote(f'do not run {line}')}", f"grep -n {shlex.quote(program)} README.md"]
    if rest:
        near.insert(0, " ".join([program, *subcommands]) if flags or values else f"{program} --help")
    return Target(f"any command that runs `{line}`", [keys], [sample, f"cd app && {sample}"], near)


def _spellings(program: str, subcommands: list[str], rest: list[str]) -> list[str]:
    """List the ways to type one command."""
    names = [" ".join([name, *subcommands]) for name in group_of(program, "same_programs")]
    script_name = " ".join(subcommands).removeprefix("run ")
    if program in group_of("npm", "rivals") and script_name in WORDS["scripts"]:
        return [f"{program} {script_name}", f"{program} run {script_name}"]
    if subcommands == ["install"] and program in ("npm", "pnpm"):
        names += [f"{program} i", f"{program} add"]
    if program in WORDS["node_tools"] and rest:
        names += [f"{runner} {name}" for runner in ("pnpm", "yarn", "bun") for name in names]
    return names


def script(phrase: str) -> Target | None:
    """Find a script that is to be run first, such as "pnpm verify", where the last word can only be its name."""
    *runner, name = phrase.replace("`", "").split() or [""]
    is_a_name = re.fullmatch(r"[a-z][\w:-]*(?<!ly)", name) and not among(WORDS["after_a_program"], name)
    if not is_a_name or " ".join(runner) not in WORDS["script_runners"]:
        return None
    program = runner[0]
    line = " ".join([*runner, name])
    both = [f"{program} {name}", f"{program} run {name}"] if program in ("pnpm", "yarn", "bun") else [line]
    return Target(f"any command that runs `{line}`", [{"program": both}], [line], [f"{program} --help"])


def _unbundled(program: str, flag: str) -> list[str]:
    """Split -fd into -d and -f. For other programs such a word may be one option."""
    is_a_bundle = program in WORDS["bundle_flags"] and re.fullmatch(r"-[A-Za-z]{2,4}", flag)
    # The last flag of a command is the one that gets its other spellings.
    return [f"-{letter}" for letter in sorted(flag[1:], key="f".__eq__)] if is_a_bundle else [flag]


def _flag_alone(flag: str, evidence: Evidence) -> Target | None:
    """Find a flag, on the program that it was given to. A common one such as --force means other things elsewhere."""
    user = next((command for command in evidence.commands if flag in command.flags), None)
    common = flag.count("-") < 3
    if user is None and common:
        return None
    name = "some-tool"
    if user:
        name = " ".join([user.program, *user.operands[: user.program in WORDS["with_subcommands"]]])
    spellings = group_of(flag, "same_flags") if name.startswith("git ") else flag
    keys: Keys = {"flags": spellings} | ({"program": name} if common else {})
    return Target(f"`{flag}`", [keys], [f"{name} {flag}"], [name, f"echo 'never pass {flag}'"])


def just_run(text: str, evidence: Evidence) -> Target | None:
    """Find what words such as "the seeds" mean, when the assistant has just run a command made of them."""
    wanted = _stems(text) - _stems("the a any script task job")
    for command in evidence.commands if wanted else ():
        words = [command.program, *command.operands[:3]]
        reach = next((n for n in range(1, len(words) + 1) if wanted <= _stems(" ".join(words[:n]))), 0)
        if reach and command.program not in WORDS["only_handle_files"] and " " not in "".join(words[:reach]):
            line = shlex.join(words[:reach])
            last = words[reach - 1]
            keys: Keys = {"program": " ".join(words[: max(1, reach - 1)])}
            keys |= {"args": f"(^|/){escape(last.rpartition('/')[2])}$"} if reach > 1 else {}
            near: list[Example] = [f"{command.program} --help", f"grep -rn {shlex.quote(last)} ."]
            return Target(f"`{line}`", [keys], [line, f"cd app && {line}"], near)
    return None


def _stems(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[^\W_]+", text.lower())}
