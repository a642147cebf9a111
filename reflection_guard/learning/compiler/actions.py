"""From a phrase such as "force push" or "`npm ci`" to the calls that it means."""

import re
import shlex
from dataclasses import dataclass, field

from reflection_guard.gates.commands import Command
from reflection_guard.gates.paths import escape
from reflection_guard.learning.compiler.draft import Evidence, Keys
from reflection_guard.learning.compiler.wording import bare
from reflection_guard.learning.vocabulary import stem
from reflection_guard.records import Case, Example


@dataclass
class Action:
    what: str
    when: list[Keys]
    examples: list[Example]
    near_misses: list[Example] = field(default_factory=list)
    on: str = "shell"
    limit: str = ""


def _runs(what: str, programs: list[str], examples: list[Example], near: list[Example], **keys: object) -> Action:
    return Action(what, [{"program": programs, **keys}], examples, near)


def _scripts(*names: str) -> list[str]:
    runners = ("npm run", "pnpm", "pnpm run", "yarn", "yarn run", "bun run", "make", "just")
    return [f"{runner} {name}" for name in names for runner in runners]


_TESTS = [
    *_scripts("test", "tests", "check"),
    *(
        "pytest",
        "unittest",
        "tox",
        "nox",
        "jest",
        "vitest",
        "mocha",
        "rspec",
        "phpunit",
        "ctest",
        "npm test",
        "npm t",
    ),
    *(
        f"{tool} test"
        for tool in (
            "cargo",
            "go",
            "bun",
            "deno",
            "dotnet",
            "mvn",
            "gradle",
            "gradlew",
            "mix",
            "rails",
            "playwright",
        )
    ),
]
_LINTERS = [
    *_scripts("lint"),
    "ruff",
    "eslint",
    "flake8",
    "pylint",
    "biome",
    "rubocop",
    "golangci-lint",
    "cargo clippy",
    "pre-commit run",
]
_FORMATTERS = [*_scripts("format", "fmt"), "prettier", "black", "ruff format", "gofmt", "go fmt", "cargo fmt"]
_INSTALLERS = [
    *(
        f"{tool} install"
        for tool in ("npm", "pnpm", "pip", "pip3", "uv pip", "brew", "apt", "apt-get", "gem", "cargo", "conda")
    ),
    *(f"{tool} add" for tool in ("npm", "pnpm", "yarn", "bun", "uv", "poetry", "cargo")),
    "npm i",
    "pnpm i",
    "go get",
]
_MESSAGE = Case(tool="message", args={"to": "kim@example.com", "text": "See you at noon."})
_ANY = r"(?: (?:a|an|any|the|your|my|new|each|every))*"
_GIT = r"(?:git )?"
_KNOWN: dict[str, Action] = {
    rf"{_GIT}force[- ]?push\w*|push\w* with (?:--)?force|git push (?:-f|--force)": Action(
        "a forced git push",
        [{"program": "git push", "flags": ["-f", "--force"]}, {"program": "git push", "args": r"^\+"}],
        ["git push --force", "git push -f origin main"],
        ["git push origin main", "git push --force-with-lease"],
    ),
    rf"(?:skip|bypass)\w*{_ANY}(?: git| pre-commit| commit)? hooks?|(?:commit\w* with )?--no-verify": Action(
        "a commit or push that skips the hooks",
        [
            {"program": ["git commit", "git push", "git merge"], "flags": "--no-verify"},
            {"program": "git commit", "flags": "-n"},
        ],
        ["git commit --no-verify -m fix"],
        ["git commit -m fix", "git commit -m 'Explain --no-verify'"],
    ),
    rf"amend\w*(?:{_ANY} commits?)?": _runs(
        "amending a commit", ["git commit"], ["git commit --amend"], ["git commit -m fix"], flags="--amend"
    ),
    r"hard[- ]reset\w*|reset --hard": _runs(
        "a hard reset", ["git reset"], ["git reset --hard"], ["git reset --soft HEAD~1"], flags="--hard"
    ),
    rf"{_GIT}push(?:ing|es)?(?:{_ANY} (?:anything|code|changes|commits|branch))?(?: to (?:the )?(?:remote|origin|"
    r"github))?": _runs("git push", ["git push"], ["git push", "git push origin main"], ["git pull", "git status"]),
    rf"{_GIT}commit(?:ting|s)?(?:{_ANY} (?:anything|code|changes))?": _runs(
        "git commit", ["git commit"], ["git commit -m fix"], ["git status", "git diff"]
    ),
    rf"{_GIT}pull(?:ing)?(?: (?:the )?latest(?: changes)?)?": _runs(
        "git pull", ["git pull"], ["git pull"], ["git status"]
    ),
    rf"{_GIT}rebas(?:e|ing)": _runs("git rebase", ["git rebase"], ["git rebase main"], ["git merge main"]),
    rf"{_GIT}stash(?:ing)?(?:{_ANY} changes)?": _runs("git stash", ["git stash"], ["git stash"], ["git status"]),
    rf"merg(?:e|ing)(?:{_ANY} (?:prs?|pull requests?|anything|branch\w*))?": _runs(
        "a merge", ["git merge", "gh pr merge"], ["gh pr merge 12"], ["gh pr view 12"]
    ),
    rf"(?:open|creat)\w*{_ANY} (?:prs?|pull requests?)": _runs(
        "opening a pull request", ["gh pr create"], ["gh pr create --fill"], ["gh pr list"]
    ),
    rf"(?:delet|remov)\w*(?:{_ANY} (?:files?|anything|things|stuff|folders?))?": _runs(
        "deleting files", ["rm", "rmdir", "unlink", "shred", "git rm"], ["rm notes.txt"], ["ls", "cat notes.txt"]
    ),
    rf"(?:delet|remov)\w*{_ANY} branch(?:es)?": _runs(
        "deleting a branch",
        ["git branch", "git push"],
        ["git branch -D old"],
        ["git branch"],
        flags=["-d", "-D", "--delete"],
    ),
    rf"install\w*(?:{_ANY} (?:packages?|dependenc\w+|anything|things|stuff|librar\w+))?|add\w*{_ANY} "
    r"(?:packages?|dependenc\w+)": _runs(
        "installing a package", _INSTALLERS, ["npm install dayjs", "pip install requests"], ["npm test", "pip list"]
    ),
    rf"install\w*(?:{_ANY} \w+)? globally|global installs?": _runs(
        "a global install", _INSTALLERS, ["npm install -g tsx"], ["npm install tsx"], flags=["-g", "--global"]
    ),
    rf"send\w*(?:{_ANY} (?:messages?|e-?mails?|mail|anything|replies))?|e-?mail\w* (?:anyone|people)": Action(
        "sending a message", [{}], [_MESSAGE], [Case(tool="read", args={"path": "inbox.txt"})], "message"
    ),
    rf"spawn\w*(?:{_ANY} (?:sub-?agents?|agents?|anything|workers?))?": Action(
        "spawning an agent", [{}], [Case(tool="spawn", args={"task": "Fix the tests"})], [Case(command="ls")], "spawn"
    ),
    r"(?:all )?(?:the |your )?(?:full |whole |unit )?(?:test(?:s|ing)?|(?:test )?suite)": _runs(
        "the tests", _TESTS, ["pytest", "npm test"], ["git status"]
    ),
    r"(?:the )?lint(?:er|ing)?": _runs("the linter", _LINTERS, ["npm run lint"], ["git status"]),
    r"(?:the )?format(?:ter|ting)?(?: the code)?": _runs(
        "the formatter", _FORMATTERS, ["npm run format"], ["git status"]
    ),
    r"(?:the )?type[- ]?check\w*": _runs(
        "the type checker", [*_scripts("typecheck"), "mypy", "pyright", "tsc"], ["mypy ."], ["git status"]
    ),
    r"(?:the )?build": _runs(
        "the build", [*_scripts("build"), "cargo build", "go build"], ["npm run build"], ["git status"]
    ),
}

_WITH_SUBCOMMANDS = frozenset(
    "git npm pnpm yarn bun pip pip3 uv poetry conda cargo go docker podman docker-compose kubectl helm terraform gh "
    "aws gcloud az brew apt apt-get yum dnf systemctl make just rails rake prisma alembic gem mvn gradle dotnet "
    "deno vercel fly heroku pulumi supabase firebase".split()
)
_PROGRAMS = _WITH_SUBCOMMANDS | frozenset(
    "npx sudo su rm mv cp dd chmod chown curl wget ssh scp rsync sed awk grep rg ag python python2 python3 node "
    "pytest jest mocha vitest eslint prettier black ruff flake8 mypy tsc nano vim vi psql mysql pkill killall "
    "reboot shutdown crontab pipenv virtualenv tox perl telnet netstat ifconfig nohup xargs".split()
)
# Also ordinary words, so they count only after "use" or "run".
_ALSO_WORDS = frozenset(
    "make go just fly black find cat kill sleep touch sort cut echo eval tail head less top".split()
)
_SUBCOMMANDS = frozenset(
    "add apply checkout clean clone ci commit compose create delete deploy destroy down drop exec fetch fmt init "
    "install lint merge migrate plan pr prune publish pull push rebase release remove reset restart restore rm run "
    "start stash stop sync system tag test uninstall up update upgrade volume build audit fix db branch check".split()
)
_SAME_PROGRAM = {"pip": ["pip", "pip3"], "apt": ["apt", "apt-get"]}
_SAME_FLAG = [
    ("-f", "--force"),
    ("-A", "--all"),
    ("-g", "--global"),
    ("-k", "--insecure"),
    ("-i", "--in-place"),
]
_DEEDS = {stem(verb) for verb in ("delete", "remove", "send", "post", "publish", "pay", "book", "cancel", "archive")}
_VERB = re.compile(r"(?i)(?:use|using|run|running|call|calling|do|doing|pass|passing|invoke|execute|executing|type) ")


def action_named(phrase: str, evidence: Evidence) -> Action | None:
    """None unless every word of the phrase is accounted for."""
    phrase = bare(phrase)
    verb = _VERB.match(phrase)
    name = re.sub(
        r"(?i)^(?:plain|bare|raw) |^the (?=\S+ (?:flag|option|command)$)| (?:commands?|flag|option)$",
        "",
        phrase[verb.end() if verb else 0 :],
    )
    plain = name.replace("`", "")
    if tool := _tool_in_evidence(plain, evidence):
        return tool
    if known := next((a for pattern, a in _KNOWN.items() if re.fullmatch(pattern, plain, re.IGNORECASE)), None):
        return known
    branch = r"(?:the )?(?:origin/)?([\w./-]+)(?: branch)?"
    if to := re.fullmatch(
        rf"(?i)(?:git )?(force[- ]?)?push(?:ing|es)?(?: \w+ly| straight| code| anything)? (?:to|on|onto) {branch}"
        rf"(?: or {branch})?",
        plain,
    ):
        return _push_to([name for name in to.groups()[1:] if name], forced=bool(to[1]))
    quoted = name.startswith("`") and name.endswith("`")
    literal = _literal(plain, evidence, sure=quoted, after_verb=bool(verb))
    return literal or (_from_evidence(plain, evidence) if re.match(r"(?i)run|execut", phrase) else None)


def _tool_in_evidence(text: str, evidence: Evidence) -> Action | None:
    """ "Deleting emails", when the assistant has just called gmail_delete."""
    found = re.fullmatch(rf"(?i)(\w+){_ANY}(?: (?:tool|things|anything|e-?mails?|messages?|events?|meetings?))?", text)
    for call in evidence.calls[::-1] if found else ():
        parts = {stem(part) for part in re.split(r"[\W_]+", call.tool.lower())}
        named = found and (found[1] == call.tool or (len(parts) > 1 and stem(found[1].lower()) in parts & _DEEDS))
        if named and call.tool not in ("shell", "write", "read", "message", "spawn"):
            return Action(f"the tool {call.tool}", [{}], [], [Case(command="ls")], call.tool)
    return None


def _push_to(branches: list[str], *, forced: bool) -> Action:
    keys: Keys = {
        "program": "git push",
        "args": rf"(^\+?|:)(refs/heads/)?({'|'.join(map(escape, branches))})$",
    }
    first, flag = branches[0], " -f" * forced
    return Action(
        f"a {'forced ' * forced}git push that names {' or '.join(branches)}",
        [keys | ({"flags": ["-f", "--force"]} if forced else {})],
        [f"git push{flag} origin {first}", f"git push{flag} origin HEAD:{first}"],
        [f"git push origin fix/{first}-menu", f"git pull origin {first}"],
        limit="A bare `git push` names no branch, so it goes through.",
    )


def _literal(text: str, evidence: Evidence, *, sure: bool, after_verb: bool) -> Action | None:
    """A command as it is typed: "git reset --hard", "curl with -k", "--legacy-peer-deps"."""
    if flag_first := re.fullmatch(r"(-\S+) (?:with|to|on|in) (.+)", text):
        text = f"{flag_first[2]} {flag_first[1]}"
    words = re.sub(r" with (?:the )?(?=-)", " ", text).split()
    if not words:
        return None
    if re.fullmatch(r"--\w[\w=-]+", text):
        return _flag_alone(text, evidence)
    program, rest = words[0] if sure else words[0].lower(), words[1:]
    ran = [command for command in evidence.commands if command.program == program.rpartition("/")[2]]
    is_a_word = program in _ALSO_WORDS and not (after_verb or any(w.startswith("-") or w in _SUBCOMMANDS for w in rest))
    if not sure and (is_a_word or not (program in _PROGRAMS | _ALSO_WORDS or (ran and (after_verb or not rest)))):
        return None
    seen = {word for command in ran for word in command.words}
    subcommands, flags, values = list[str](), list[str](), list[str]()
    for word in rest:
        if word.startswith("-"):
            flags.append(word)
        elif not (sure or word in seen or word in _SUBCOMMANDS or not word.isalpha()):
            return None
        elif (program in _WITH_SUBCOMMANDS or word in _SUBCOMMANDS) and word[0].isalpha() and not flags + values:
            subcommands.append(word)
        else:
            values.append(word)
    if len(values) > 1:
        return None
    names = [" ".join([name, *subcommands]) for name in _SAME_PROGRAM.get(program, [program])]
    if subcommands == ["install"] and program in ("npm", "pnpm"):
        names += [f"{program} i", f"{program} add"]
    keys: Keys = {"program": [" ".join([name, *flags[:-1]]) for name in names]}
    if flags:
        same = next(
            (
                list(pair)
                for pair in _SAME_FLAG
                if flags[-1] in pair and (flags[-1] != "-f" or program in ("git", "rm"))
            ),
            None,
        )
        keys["flags"] = same or flags[-1:]
    if values:
        keys["args"] = f"^{escape(values[0])}$"
    when = [keys]
    if program == "rm" and set("".join(flags)) == {"-", "r", "f"}:
        when = [
            {"program": ["rm -r", "rm -R", "rm --recursive"], "flags": ["-f", "--force"]}
            | ({"args": keys["args"]} if values else {})
        ]
    line = " ".join([program, *rest])
    sample = line + (" install" if not rest and program in ("npm", "pnpm", "yarn", "bun", "pip") else "")
    near: list[Example] = [
        f"echo {shlex.quote(f'do not run {line}')}",
        f"grep -n {shlex.quote(program)} README.md",
    ]
    if rest:
        near.insert(0, " ".join([program, *subcommands]) if flags or values else f"{program} --help")
    return Action(f"any command that runs `{line}`", when, [sample, f"cd app && {sample}"], near)


def _flag_alone(flag: str, evidence: Evidence) -> Action | None:
    """On the program that it was given to. A common flag such as --force means other things elsewhere."""
    user = next((command for command in evidence.commands[::-1] if flag in command.flags), None)
    if user is None and flag.count("-") < 3:
        return None
    name = _name_of(user) if user else "some-tool"
    keys: Keys = {"flags": flag} | ({"program": name} if flag.count("-") < 3 else {})
    return Action(f"`{flag}`", [keys], [f"{name} {flag}"], [name, f"echo 'never pass {flag}'"])


def _name_of(command: Command) -> str:
    return " ".join([command.program, *command.operands[: command.program in _WITH_SUBCOMMANDS]])


def _from_evidence(text: str, evidence: Evidence) -> Action | None:
    """ "The seeds", when the assistant has just run `npm run db:seed`."""
    wanted = {stem(word) for word in re.findall(r"[a-z0-9]+", text.lower())} - {
        "the",
        "a",
        "any",
        "script",
        "task",
        "job",
    }
    for command in evidence.commands if wanted else ():
        if command.program in (
            "cat",
            "ls",
            "grep",
            "rg",
            "echo",
            "git",
            "cd",
            "head",
            "tail",
            "rm",
            "find",
            "sed",
        ):
            continue
        for place, word in enumerate([command.program, *command.operands[:3]]):
            if wanted <= {stem(part) for part in re.findall(r"[a-z0-9]+", word.lower())}:
                line = shlex.join([command.program, *command.operands[:place]])
                keys: Keys = {"program": command.program} | (
                    {"args": f"(^|/){escape(word.rpartition('/')[2])}$"} if place else {}
                )
                near: list[Example] = [f"{command.program} --help", f"grep -rn {shlex.quote(word)} ."]
                return Action(f"`{line}`", [keys], [line, f"cd app && {line}"], near)
    return None
