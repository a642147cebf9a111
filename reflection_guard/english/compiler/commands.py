"""Commands that a lesson spells out, or that the assistant has just run."""

import re
import shlex
from itertools import takewhile

from reflection_guard.english.compiler.draft import Evidence, Keys, Target
from reflection_guard.english.words import WORDS, among, stem
from reflection_guard.gates.paths import escape
from reflection_guard.gates.ways import words_in
from reflection_guard.records import Case, Example
from reflection_guard.text.phrases import Phrase

_FLAG_FIRST = Phrase(
    "a flag, then its program",
    r"(-\S+)(?: flag)? (?:with|to|on|in) (.+)",
    examples=["-k with curl"],
    counterexamples=["curl with -k"],
    whole=True,
)
_BY_MEANS_OF = Phrase(
    "a deed, then the command that does it",
    r"[\w ]+? (?:with|using|via) (\w\S* (?:\S+ )*-\S+)",
    examples=["kill processes with kill -9"],
    counterexamples=["kill processes with care"],
    whole=True,
)
_WITH_A_PROGRAM = Phrase(
    "a deed, then the program that does it",
    rf"(\w+)(?: (?:anything|things|stuff|packages|dependencies|deps)) (?:with|using|via|through) "
    rf"({'|'.join(WORDS['with_subcommands'])})",
    examples=["install packages with pip"],
    counterexamples=["install numpy with pip"],
    whole=True,
)
_OCCASION = Phrase(
    "a flag, and what it is given for",
    r"(--\S+)(?: flag)? (?:when(?: you)?|on|to|for|with) (\w+)",
    examples=["--force when you push"],
    counterexamples=["--force when it is shared"],
    whole=True,
)
_ONE_WAY = "Another tool that does the same thing is not seen."


def group_of(name: str, groups: str) -> list[str]:
    return next((group.split() for group in WORDS[groups] if name in group.split()), [name])


def typed(phrase: str, evidence: Evidence, *, after_verb: bool) -> Target | None:
    """A command as it is typed: "git reset --hard", "curl with -k", "--legacy-peer-deps"."""
    text, quoted = phrase.replace("`", ""), phrase.startswith("`") and phrase.endswith("`") and phrase.count("`") == 2
    if (found := _OCCASION.find(text)) and (line := _just_run_as(found[2], evidence)):
        text = f"{line} {found[1]}"
    elif found := _FLAG_FIRST.find(text):
        text = f"{found[2]} {found[1]}"
    elif (found := _WITH_A_PROGRAM.find(text)) and (verb := _subcommand(found[1])):
        text = f"{found[2]} {verb}"
    elif found := _BY_MEANS_OF.find(text):
        text = found[1]
    if not (words := text.replace(" with the -", " -").replace(" with -", " -").split()):
        return None
    if re.fullmatch(r"--\w[\w=-]+", text):
        return _flag_alone(text, evidence)
    program, rest = words[0] if "/" in words[0] else words[0].lower(), words[1:]
    ran = [command for command in evidence.commands if command.program == program.rpartition("/")[2]]
    with_options = any(word.startswith("-") or word in WORDS["subcommands"] for word in rest)
    if program in WORDS["also_words"]:
        is_a_program = with_options or (bool(ran) and (after_verb or quoted))
    else:
        known = program in WORDS["programs"] + WORDS["with_subcommands"] or (after_verb and program.startswith("./"))
        is_a_program = known or (bool(ran) and (after_verb or quoted or not rest))
    if not is_a_program and quoted and text in evidence.runnable:
        return _command(program, rest, has_subcommands=True)
    seen = {word for command in ran for word in command.words}
    if not is_a_program or not all(quoted or w in seen or w in WORDS["subcommands"] or not w.isalpha() for w in rest):
        return None
    return _command(program, rest)


def _command(program: str, rest: list[str], *, has_subcommands: bool = False) -> Target | None:
    subcommands, flags, values = list[str](), list[str](), list[str]()
    after_dashes = False
    for word in rest:
        may_be_one = has_subcommands or program in WORDS["with_subcommands"] or word in WORDS["subcommands"]
        if word == "--":
            after_dashes = True
        elif word.startswith("-"):
            flags += _unbundled(program, word)
        elif after_dashes:
            values.append(word)
        else:
            (subcommands if may_be_one and word[0].isalpha() and not flags + values else values).append(word)
    if len(values) > 1 or any(word.endswith(",") for word in rest) or (after_dashes and not values):
        return None
    names = [" ".join([name, *subcommands]) for name in group_of(program, "same_programs")]
    if subcommands == ["install"] and program in ("npm", "pnpm"):
        names += [f"{program} i", f"{program} add"]
    if program in ("npm", "pnpm", "yarn", "bun") and subcommands[-1:] and subcommands[-1] in WORDS["scripts"]:
        names = (
            [f"{program} {subcommands[-1]}", f"{program} run {subcommands[-1]}"]
            if subcommands[:-1] in ([], ["run"])
            else names
        )
    if program in WORDS["node_tools"] and rest:
        names += [f"{runner} {name}" for runner in ("pnpm", "yarn", "bun") for name in names]
    keys: Keys = {"program": [" ".join([name, *flags[:-1]]) for name in names]}
    if flags:
        means_force = flags[-1] != "-f" or program in ("git", "rm")
        keys["flags"] = group_of(flags[-1], "same_flags") if means_force else flags[-1:]
    if after_dashes and values[0].startswith("<"):
        keys["text"] = r" -- \S"
    elif values:
        keys["args"] = f"^{escape(values[0])}$"
    if program == "rm" and set("".join(flags)) == {"-", "r", "f"}:
        keys |= {"program": ["rm -r", "rm -R", "rm --recursive"], "flags": ["-f", "--force"]}
    line = " ".join([program, *(word.strip("<>") for word in rest)])
    sample = line + (" install" if not rest and program in ("npm", "pnpm", "yarn", "bun", "pip") else "")
    near: list[Example] = [f"echo {shlex.quote(f'do not run {line}')}", f"grep -n {shlex.quote(program)} README.md"]
    if rest:
        near.insert(0, " ".join([program, *subcommands]) if flags or values else f"{program} --help")
    return Target(f"any command that runs `{line}`", [keys], [sample, f"cd app && {sample}"], near)


def _just_run_as(verb: str, evidence: Evidence) -> str | None:
    """Such as `git push`, for "pushing"."""
    ran = ((command.program, word) for command in evidence.commands for word in command.operands[:1])
    return next((f"{program} {word}" for program, word in ran if stem(word) == stem(verb.lower())), None)


def _subcommand(verb: str) -> str | None:
    return next((name for name in WORDS["subcommands"] if stem(name) == stem(verb.lower())), None)


def script(phrase: str) -> Target | None:
    """Such as "pnpm verify" when it is to be run first, so that the last word can only be the name of a script."""
    *runner, name = phrase.replace("`", "").split() or [""]
    is_a_name = re.fullmatch(r"[a-z][\w:-]*(?<!ly)", name) and not among(WORDS["after_a_program"], name)
    if not is_a_name or " ".join(runner) not in WORDS["script_runners"]:
        return None
    program, line = runner[0], " ".join([*runner, name])
    both = [f"{program} {name}", f"{program} run {name}"] if program in ("pnpm", "yarn", "bun") else [line]
    return Target(f"any command that runs `{line}`", [{"program": both}], [line], [f"{program} --help"])


def _unbundled(program: str, flag: str) -> list[str]:
    """-fd is -f and -d, in either order. Elsewhere such a word may be one option."""
    is_a_bundle = program in WORDS["bundle_flags"] and re.fullmatch(r"-[A-Za-z]{2,4}", flag)
    # The last flag of a command is the one that gets its other spellings.
    return [f"-{letter}" for letter in sorted(flag[1:], key="f".__eq__)] if is_a_bundle else [flag]


def _flag_alone(flag: str, evidence: Evidence) -> Target | None:
    """On the program that it was given to. A common flag such as --force means other things elsewhere."""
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


def _parts(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"\w+", text.lower().replace("_", " "))}


def just_run(text: str, evidence: Evidence) -> Target | None:
    """Such as "the seeds" or "restart the gateway", when the assistant has just run a command made of those words."""
    wanted = _parts(text) - _parts("the a any script task job")
    for command in evidence.commands if wanted else ():
        words = [command.program, *command.operands[:3]]
        reach = next((n for n in range(1, len(words) + 1) if wanted <= _parts(" ".join(words[:n]))), 0)
        if reach and command.program not in WORDS["only_handle_files"] and " " not in "".join(words[:reach]):
            line, last = shlex.join(words[:reach]), words[reach - 1]
            keys: Keys = {"program": " ".join(words[: max(1, reach - 1)])}
            keys |= {"args": f"(^|/){escape(last.rpartition('/')[2])}$"} if reach > 1 else {}
            near: list[Example] = [f"{command.program} --help", f"grep -rn {shlex.quote(last)} ."]
            return Target(f"`{line}`", [keys], [line, f"cd app && {line}"], near)
    return None


def spelt_by(text: str, evidence: Evidence) -> Target | None:
    """Such as "close issues", when the assistant has just run `gh issue close` or called close_issue."""
    wanted = _parts(text) - _parts(" ".join(WORDS["determiners"]))
    if len(wanted) < 2 or text.split()[0].lower().endswith("ed"):
        return None
    for command in evidence.commands:
        names = list(takewhile(str.isalpha, command.operands[:3]))
        reach = next((n for n in range(2, len(names) + 1) if wanted <= _parts(" ".join(names[:n]))), 0)
        if reach and command.program not in WORDS["only_handle_files"]:
            line = " ".join([command.program, *names[:reach]])
            near: list[Example] = [" ".join([command.program, *names[: reach - 1], "--help"]), f"echo {line}"]
            return Target(f"`{line}`", [{"program": line}], [line], near, limit=_ONE_WAY, routine=True)
    for call in evidence.calls[::-1]:
        if wanted <= _parts(" ".join(words_in(call.tool))):
            stop: list[Example] = [Case(tool=call.tool, args=call.args)]
            what, near = f"the tool {call.tool}", [Case(command="ls")]
            return Target(what, [{}], stop, near, call.tool, limit=_ONE_WAY, routine=True)
    return None
