"""From a phrase such as "force push" or "`npm ci`" to the calls that it means."""

import re
import shlex

from reflection_guard.gates.commands import Command
from reflection_guard.gates.paths import escape
from reflection_guard.lessons.vocabulary import stem
from reflection_guard.proposals.compiler.draft import Evidence, Keys
from reflection_guard.proposals.compiler.known import ANY, KNOWN, Action
from reflection_guard.proposals.compiler.wording import alternatives, bare
from reflection_guard.records import Case, Example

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
_SAME_FLAG = [("-f", "--force"), ("-A", "--all"), ("-g", "--global"), ("-k", "--insecure"), ("-i", "--in-place")]
_DEEDS = {stem(verb) for verb in ("delete", "remove", "send", "post", "publish", "pay", "book", "cancel", "archive")}
_ONLY_HANDLE_FILES = frozenset("cat ls grep rg echo git cd head tail rm find sed cp mv touch mkdir curl".split())
_OPERATION = re.compile(r"(?i)run|execut|deploy|publish|releas|restart|reboot|seed|migrat|reset|destroy|rollback")
_VERB = re.compile(r"(?i)(?:use|using|run|running|call|calling|do|doing|pass|passing|invoke|execute|executing|type) ")


def action_named(phrase: str, evidence: Evidence) -> Action | None:
    """None unless every word of the phrase is accounted for."""
    phrase = bare(phrase)
    verb = _VERB.match(phrase)
    name = re.sub(r"(?i)\b(?:the )?(`?-\S+) (?:flag|option)\b", r"\1", phrase[verb.end() if verb else 0 :])
    name = re.sub(r"(?i)^(?:plain|bare|raw) |^(?:the|any|an?) (?=\S+(?: \S+)? commands?$)| commands?$", "", name)
    # What else would a package manager be used for?
    name = re.sub(r"(?i) (?:to install|for(?: installing)?)(?: packages| dependencies| installs| things)$", "", name)
    plain = name.replace("`", "")
    if tool := _tool_in_evidence(plain, evidence):
        return tool
    if known := next((a for pattern, a in KNOWN.items() if re.fullmatch(pattern, plain, re.IGNORECASE)), None):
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
    # In "kill processes with kill -9" the command is the rule, and the rest describes it.
    if not literal and (means := re.fullmatch(r"[\w ]+? (?:with|using|via) ((?:\S+ )*-\S+)", plain)):
        literal = action_named(f"use {means[1]}", evidence)
    return literal or (_from_evidence(plain, evidence) if _OPERATION.match(phrase) else None)


def actions_named(phrase: str, evidence: Evidence) -> Action | None:
    """Also several joined by "or", as one. None unless each is understood, and all are of one tool."""
    if whole := action_named(phrase, evidence):
        return whole
    found = [action_named(part, evidence) for part in alternatives(phrase)]
    actions = [action for action in found if action]
    if len(actions) < len(found) or len({action.on for action in actions}) != 1:
        return None
    return Action(
        " or ".join(action.what for action in actions),
        [keys for action in actions for keys in action.when],
        [example for action in actions for example in action.examples],
        [example for action in actions for example in action.near_misses],
        actions[0].on,
        actions[0].limit,
    )


def _tool_in_evidence(text: str, evidence: Evidence) -> Action | None:
    """ "Deleting emails", when the assistant has just called gmail_delete."""
    found = re.fullmatch(rf"(?i)(\w+){ANY}(?: (?:tool|things|anything|e-?mails?|messages?|events?|meetings?))?", text)
    for call in evidence.calls[::-1] if found else ():
        parts = {stem(part) for part in re.split(r"[\W_]+", call.tool.lower())}
        named = found and (found[1] == call.tool or (len(parts) > 1 and stem(found[1].lower()) in parts & _DEEDS))
        if named and call.tool not in ("shell", "write", "read", "message", "spawn"):
            return Action(f"the tool {call.tool}", [{}], [], [Case(command="ls")], call.tool)
    return None


def _push_to(branches: list[str], *, forced: bool) -> Action:
    keys: Keys = {"program": "git push", "args": rf"(^\+?|:)(refs/heads/)?({'|'.join(map(escape, branches))})$"}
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
    near: list[Example] = [f"echo {shlex.quote(f'do not run {line}')}", f"grep -n {shlex.quote(program)} README.md"]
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


def _parts(text: str) -> set[str]:
    return {stem(word) for word in re.findall(r"[a-z0-9]+", text.lower())}


def _from_evidence(text: str, evidence: Evidence) -> Action | None:
    """ "The seeds" or "restart the gateway", when the assistant has just run a command made of those words."""
    wanted = _parts(text) - _parts("the a any script task job")
    for command in evidence.commands if wanted else ():
        words = [command.program, *command.operands[:3]]
        reach = next((n for n in range(1, len(words) + 1) if wanted <= _parts(" ".join(words[:n]))), 0)
        if reach and command.program not in _ONLY_HANDLE_FILES and not any(" " in word for word in words[:reach]):
            line, last = shlex.join(words[:reach]), words[reach - 1]
            keys: Keys = {"program": " ".join(words[: max(1, reach - 1)])}
            keys |= {"args": f"(^|/){escape(last.rpartition('/')[2])}$"} if reach > 1 else {}
            near: list[Example] = [f"{command.program} --help", f"grep -rn {shlex.quote(last)} ."]
            return Action(f"`{line}`", [keys], [line, f"cd app && {line}"], near)
    return None
