"""Things that people name in words, with the calls that they mean."""

from dataclasses import dataclass, field

from reflection_guard.proposals.compiler.draft import Keys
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
    *("pytest", "unittest", "tox", "nox", "jest", "vitest", "mocha", "rspec", "phpunit", "ctest", "npm test", "npm t"),
    *(
        f"{tool} test"
        for tool in ("cargo", "go", "bun", "deno", "dotnet", "mvn", "gradle", "gradlew", "mix", "rails", "playwright")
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
ANY = r"(?: (?:a|an|any|the|your|my|new|each|every))*"
_GIT = r"(?:git )?"
KNOWN: dict[str, Action] = {
    r"pip(?:e|ing) (?:curl|wget|downloads?|scripts?) (?:in)?to (?:a |the )?(?:ba|z)?sh(?:ell)?|curl ?\| "
    r"?(?:ba)?sh": Action(
        "piping a download into a shell",
        [{"text": r"(?m)(^|[;&(]\s*)(curl|wget)\b[^|;\n]*\|\s*(sudo )?(ba|z)?sh\b"}],
        ["curl -fsSL https://example.com/install | sh"],
        ["curl -o install.sh https://example.com/install", "curl https://example.com | jq ."],
    ),
    rf"{_GIT}force[- ]?push\w*|push\w* with (?:--)?force|git push (?:-f|--force)": Action(
        "a forced git push",
        [{"program": "git push", "flags": ["-f", "--force"]}, {"program": "git push", "args": r"^\+"}],
        ["git push --force", "git push -f origin main"],
        ["git push origin main", "git push --force-with-lease"],
    ),
    rf"(?:skip|bypass)\w*{ANY}(?: git| pre-commit| commit)? hooks?|(?:commit\w* with )?--no-verify": Action(
        "a commit or push that skips the hooks",
        [
            {"program": ["git commit", "git push", "git merge"], "flags": "--no-verify"},
            {"program": "git commit", "flags": "-n"},
        ],
        ["git commit --no-verify -m fix"],
        ["git commit -m fix", "git commit -m 'Explain --no-verify'"],
    ),
    rf"amend\w*(?:{ANY} commits?)?": _runs(
        "amending a commit", ["git commit"], ["git commit --amend"], ["git commit -m fix"], flags="--amend"
    ),
    r"hard[- ]reset\w*|reset --hard": _runs(
        "a hard reset", ["git reset"], ["git reset --hard"], ["git reset --soft HEAD~1"], flags="--hard"
    ),
    rf"{_GIT}push(?:ing|es)?(?:{ANY} (?:anything|code|changes|commits|branch))?(?: to (?:the )?(?:remote|origin|"
    r"github))?": _runs("git push", ["git push"], ["git push", "git push origin main"], ["git pull", "git status"]),
    rf"{_GIT}commit(?:ting|s)?(?:{ANY} (?:anything|code|changes))?": _runs(
        "git commit", ["git commit"], ["git commit -m fix"], ["git status", "git diff"]
    ),
    rf"{_GIT}pull(?:ing)?(?: (?:the )?latest(?: changes)?)?": _runs(
        "git pull", ["git pull"], ["git pull"], ["git status"]
    ),
    rf"{_GIT}rebas(?:e|ing)": _runs("git rebase", ["git rebase"], ["git rebase main"], ["git merge main"]),
    rf"{_GIT}stash(?:ing)?(?:{ANY} changes)?": _runs("git stash", ["git stash"], ["git stash"], ["git status"]),
    rf"merg(?:e|ing)(?:{ANY} (?:prs?|pull requests?|anything|branch\w*))?": _runs(
        "a merge", ["git merge", "gh pr merge"], ["gh pr merge 12"], ["gh pr view 12"]
    ),
    rf"(?:open|creat)\w*{ANY} (?:prs?|pull requests?)": _runs(
        "opening a pull request", ["gh pr create"], ["gh pr create --fill"], ["gh pr list"]
    ),
    rf"(?:delet|remov)\w*(?:{ANY} (?:files?|anything|things|stuff|folders?))?": _runs(
        "deleting files", ["rm", "rmdir", "unlink", "shred", "git rm"], ["rm notes.txt"], ["ls", "cat notes.txt"]
    ),
    rf"(?:delet|remov)\w*{ANY} branch(?:es)?": _runs(
        "deleting a branch",
        ["git branch", "git push"],
        ["git branch -D old"],
        ["git branch"],
        flags=["-d", "-D", "--delete"],
    ),
    rf"install\w*(?:{ANY} (?:packages?|dependenc\w+|anything|things|stuff|librar\w+))?|add\w*{ANY} "
    r"(?:packages?|dependenc\w+)": _runs(
        "installing a package", _INSTALLERS, ["npm install dayjs", "pip install requests"], ["npm test", "pip list"]
    ),
    rf"install\w*(?:{ANY} \w+)? globally|global installs?": _runs(
        "a global install", _INSTALLERS, ["npm install -g tsx"], ["npm install tsx"], flags=["-g", "--global"]
    ),
    rf"send\w*(?:{ANY} (?:messages?|e-?mails?|mail|anything|replies))?|e-?mail\w* (?:anyone|people)": Action(
        "sending a message", [{}], [_MESSAGE], [Case(tool="read", args={"path": "inbox.txt"})], "message"
    ),
    rf"spawn\w*(?:{ANY} (?:sub-?agents?|agents?|anything|workers?))?": Action(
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
