"""Commits, pushes and merges on a branch that a lesson names."""

from reflection_guard.english.compiler.draft import AN_EDIT, Evidence, Target
from reflection_guard.english.words import WORDS, alternatives, among, key, trimmed
from reflection_guard.records import Case, Example
from reflection_guard.text.phrases import Phrase

_ON = Phrase(
    "a deed on a branch",
    r"(?:(?P<deeds>.+?) )??(?:(?:directly|straight|right|(?:while|when|if)(?: you(?:'re| are))?) )?"
    r"(?:to|on|onto|into|in) (?P<names>.+)",
    examples=["commit or push directly to main", "on main", "force-pushing to main or master"],
    counterexamples=["push main"],
    whole=True,
)
_DEEDS = {
    "commit": "git commit -m fix",
    "push": "git push",
    "merge": "git merge topic",
    "force-push": "git push --force",
}
_EDITING = [
    f"{verb} {what}" for verb in ("edit", "change", "touch", "modify") for what in ("files", "code", "anything")
]
_OBJECTS = "code anything changes stuff your directly branch branches feature a".split()
_WORK = ["", "work", "develop", "make changes", "do work"]


def named(phrase: str, evidence: Evidence) -> Target | None:
    if not (found := _ON.find(phrase)) or not (names := branch_names(found["names"], evidence)):
        return None
    is_a_branch = "branch" in found["names"] or not set(names) & set(WORDS["environments"])
    if not is_a_branch and among([*_WORK, *_EDITING], found["deeds"] or ""):
        return None  # "never change anything in production" is about a server
    if among(_EDITING, found["deeds"] or "") and (" on " in phrase or "branch" in phrase):
        return _edits(names)
    deeds: list[str] = []
    for part in alternatives((found["deeds"] or "").replace("/", " or ")) or [""]:
        words = key(trimmed(part, ["git", "direct", "make"], _OBJECTS))
        if key(part) in map(key, _WORK):
            deeds += ["commit", "push"]
        elif deed := next((name for name in _DEEDS if key(name) == words), None):
            deeds.append(deed)
        else:
            return None
    first, lines = names[0].replace("*", "1"), [_DEEDS[deed] for deed in deeds]
    stop: list[Example] = [Case(command=line, branch=first) for line in lines]
    stop += [Case(command=f"{line} origin HEAD:{first}", branch="topic") for line in lines if "push" in line]
    return Target(
        f"a {' or '.join(deeds)} on the branch {' or '.join(names)}",
        [{"does": deeds, "branch": names}],
        stop,
        [*(Case(command=line, branch=f"fix/{first}-menu") for line in lines), Case(command="git pull", branch=first)],
        limit="A pull request that is merged on the server goes through." if "merge" in deeds else "",
    )


def _edits(names: list[str]) -> Target:
    stop: list[Example] = [AN_EDIT.but(branch=names[0].replace("*", "1"))]
    what = f"a change to a file while {' or '.join(names)} is checked out"
    return Target(what, [{"branch": names}], stop, [AN_EDIT.but(branch="topic")], "write")


def branch_names(listed: str, evidence: Evidence) -> list[str]:
    """None unless each is plainly a branch. "Main" also means master, as repositories differ."""
    names, called_so = [], listed.endswith(("branch", "branches"))
    pushed = {
        name for command in evidence.commands if command.operands[:1] == ["push"] for name in command.operands[2:]
    }
    for part in alternatives(listed.replace("main/master", "main").replace("master/main", "main")):
        name = trimmed(part, ["the", "origin"], ["branch", "branches"]).strip("`\"'").removeprefix("origin/")
        if name.lower() in ("main", "master", "default"):
            names += ["master", "main"] if name.lower() == "master" else ["main", "master"]
        elif name.lower() in WORDS["branches"]:
            names += [
                name.lower(),
                *([f"{name.lower()}/*", f"{name.lower()}-*"] if listed.endswith("branches") else []),
            ]
        elif " " not in name and (
            name in pushed or name.endswith("/*") or (called_so and part.startswith(("the ", "`")))
        ):
            if name in ("", "wrong", "same", "current", "other", "remote", "shared", "protected", "base"):
                return []
            names.append(name)
        else:
            return []
    return list(dict.fromkeys(names))
