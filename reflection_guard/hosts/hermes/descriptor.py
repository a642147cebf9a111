"""This is all that we know of Hermes."""

import re

from reflection_guard.hosts import tools
from reflection_guard.hosts.hermes import installer
from reflection_guard.hosts.host import Abilities, Host, RuleFiles

# Hermes puts these notes before the user's words.
_NOTE = re.compile(
    r"\[(?:Replying to|Note:|System note:|Triggering message|Voice (?:input|channel)|If you need a closer look|"
    r"USER INITIATED|(?:The u|U)ser (?:sent|attached) (?!a text doc)).*?\](?:[ \t]*\n\s*|\Z|(?<=markdown\.\]) )",
    re.DOTALL,
)
# Its own prompts come through the same hook. All but its review open with a heading in square brackets.
_OWN_PROMPT = re.compile(
    r"Review the conversation above|You've reached the maximum number of tool|"
    r"\[(?![^\]\n]*\]\()(?:/|SYSTEM|IMPORTANT:|CONTEXT|[^\]\s]+:|[^\]\s]+ [^\]\s]+[ :])"
)


def _owners_words(message: str) -> str:
    message = message.strip()
    while note := _NOTE.match(message):
        message = message[note.end() :]
    return "" if _OWN_PROMPT.match(message) else message


HOST = Host(
    name="hermes",
    title="Hermes",
    tools={
        "terminal": tools.shell,
        "write_file": tools.write,
        "patch": lambda args: None if args.get("patch") else tools.write(args),
        "read_file": tools.read,
        "delegate_task": tools.spawn("goal", "tasks"),
        "send_message": tools.message,
    },
    owners_words=_owners_words,
    program="hermes",
    rule_files=RuleFiles(
        ("AGENTS.md", ".hermes.md", "HERMES.md", "CLAUDE.md", ".cursorrules", ".cursor/rules/**/*.md*"),
        lambda: installer.registration().parent,
        ("SOUL.md",),
    ),
    drops_context=True,
    reports=True,
    restart="Restart Hermes to load it.",
    context_limit=9000,  # a notice goes into the same 10,000
    hook_seconds=600,  # it sets no limit
    markdown=True,
    abilities=Abilities(
        tested_with="0.19.0",
        revise="once, if the turn has edited code",
        critic="sends work back if the turn has edited code; else on the next turn",
        rewrite="yes, but not text already streamed",
        lends="yes, unless you decline",
        project="the repository or the working folder, unless that is your home",
        agents="yes",
        notices="the assistant passes it on",
        chat="`/reflection`",
    ),
    installer=installer,
    options=installer.HermesOptions,
    shim_lends=True,
)
