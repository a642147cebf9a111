"""Lines that a program printed: logs, stack traces, test output, diffs and terminal sessions."""

import re
from collections.abc import Callable

_PROMPT = re.compile(
    r"[ \t]{0,8}(?:[$❯➜] |PS [A-Z]:\\|(?:\(\S{1,30}\) )?[\w.-]{1,40}@[\w.-]{1,60}[ :]\S{0,200} ?[%$#] )"
)
_PRINTED = re.compile(
    r"""[ \t]*(?:
      (?:time=|\[)?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d: | \[?\d\d:\d\d(?::\d\d)?\] | \d\d:\d\d:\d\d\b
    | \[?(?:ERROR|WARN|WARNING|INFO|DEBUG|TRACE|FATAL|SYSTEM|ASSISTANT)\b\]?:?\s
    | (?:-{3}\ |={3}\ )?(?:FAIL|FAILED|PASS|PASSED|RUN(?=\ {2}))(?::|\s+\S*[/._]|$) | E\ {3} | ok\ {2}
    | (?i:error|warning|fatal|hint|remote|panic|caused\ by)(?:\[\w+\]|\ TS\d+)?: | npm\ (?i:ERR|WARN)
    | Traceback\ \( | File\ " | \[?at\ (?:async\ |new\ )?\S+\ \(\S+[:)] | at\ \S+:\d+
    | (?:Uncaught\ )?[\w.]{1,80}(?:Error|Exception|Warning): | (?:Expected|Received|Tests|Test\ Suites):
    | \d+:\d+\ +(?:error|warning)\b
    | \d+\ *[|│] | \^[~^]*$
    | [─-╿▀-▟⎿⏺●✓✔✗✘✕×⨯] | [=_]{4,}\ \S | diff\ --git | @@\ - | [+-]{3}\ [ab]/ | exit\ (?:status|code)\ \d+$
    | [{}\[\]][,;)]*$ | \{?"[\w.-]{1,60}":\ ?["\d\[{tfn]
    )""",
    re.VERBOSE,
)
# People type one of these too: "app.ts:12: don't use any".
_LABELLED = re.compile(
    r"[ \t]*(?:[\w./@\\-]{1,200}\.\w{1,5}(?::\d+:|\(\d+,\d+\):)"
    r"|\[[a-z][\w:./@-]{1,40}\] |[\w@/.-]{1,60}:[\w:-]{1,30}: )"
)


def without_machine_lines(text: str, gap: str, is_spoken: Callable[[str], object]) -> str:
    return "\n\n".join(_paragraph(paragraph, gap, is_spoken) for paragraph in re.split(r"\n[ \t]*\n", text))


def _paragraph(paragraph: str, gap: str, is_spoken: Callable[[str], object]) -> str:
    """Plain lines between printed ones are printed too, and so is what follows a shell's prompt."""
    lines = paragraph.split("\n")
    printed = [n for n, line in enumerate(lines) if _PROMPT.match(line) or _PRINTED.match(line)]
    labelled = [n for n, line in enumerate(lines) if _LABELLED.match(line)]
    printed = sorted(printed + labelled) if printed or len(labelled) > 1 else []
    if not printed:
        return paragraph
    end = printed[-1] + 1
    if any(_PROMPT.match(lines[n]) for n in printed):
        end = max(end, len(lines) - bool(is_spoken(lines[-1])))
    while end < len(lines) and lines[end].startswith(("  ", "\t", "+")):
        end += 1
    return "\n".join([*lines[: printed[0]], gap, *lines[end:]])
