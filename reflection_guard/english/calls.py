"""From a phrase such as "force push" or "commit to main" to the calls that it means."""

import re
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from reflection_guard.english import commands, files
from reflection_guard.english.drafts import AN_EDIT, Evidence, Keys, Target, clauses
from reflection_guard.english.reader import Rule
from reflection_guard.english.words import WORDS, after, alternatives, among, group_of, key, table, trimmed
from reflection_guard.gates.examples import misses
from reflection_guard.gates.format import Gate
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
        or commands.typed(name, evidence, verb=phrase.split()[0].lower() if rest else "")
        or _in_one_app(phrase)
        or (commands.just_run(name, evidence) if after(WORDS["operate"], phrase) is not None else None)
        or files.addition(phrase, evidence)
    )


def _with_own_way(known: Target, name: str, evidence: Evidence) -> Target:
    """Add a project's own script or tool for a deed, such as ./deploy-all, if the assistant has just used it."""
    own = (_tool(name, evidence) or commands.just_run(name, evidence)) if known.signs else None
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
