"""Commands that a lesson spells out, or that the assistant has just run."""

import re
import shlex

from reflection_guard.english.drafts import Evidence, Keys, Target
from reflection_guard.english.words import WORDS, among, group_of, stem
from reflection_guard.gates.paths import escape
from reflection_guard.records import Example
from reflection_guard.text.sentences import Phrase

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
