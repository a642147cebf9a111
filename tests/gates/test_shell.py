import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_guard.errors import TooLarge
from reflection_guard.gates.examples import engine_with_only, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.shell.commands import commands
from tests.support import FORCE_PUSH, examples

ENGINE = engine_with_only(load_gate(FORCE_PUSH + '[[unless]]\nflags = ["--dry-run"]\n'))


@pytest.mark.parametrize(
    "line",
    [
        "git push -f",
        "cd app && git push --force",
        "true | git push -f",
        "(git push -f)",
        "echo $(git push -f)",
        'echo "`git push -f`"',
        "sudo -Eu deploy git push -f",
        "env A=1 git push -f",
        "A=1 timeout -s KILL 5 git push -f",
        "ls | xargs -n1 -I{} git push -f {}",
        "bash -lc 'git push -f'",
        "/usr/bin/git push -f",
        "git -C dir -c a=b push -f",
        "git push -uf origin",
        "git push origin main >log -f",
        "g\\it 'push' \"-f\"",
        "git \\\n  push \\\n  -f",
        "bash <<EOF\ngit push -f\nEOF",
        "cat <<EOF | sh\ngit push -f\nEOF",
        "cat <<EOF\n`git push -f`\nEOF",
        "cat <<A; git push -f\ntext\nA",
        "echo 'git push -f' | bash",
        "eval git push -f",
        "find . -exec git push -f \\;",
        "if true; then git push -f; fi",
        "for r in a b; do git push -f $r; done",
        "G=git; $G push -f",
        "time git push -f",
        "git push -f --dry-run; git push -f",
        "ssh host 'git push -f'",
        "nohup git push -f &",
        "diff <(git push -f) x",
        "bash -c \"sh -c 'git push -f'\"",
        "git push -f\r\nls",
    ],
)
def test_a_command_is_found_wherever_it_runs(line):
    assert stops(ENGINE, line, "shell")


@pytest.mark.parametrize(
    "line",
    [
        "echo git push -f",
        "git commit -m 'git push -f'",
        "ls # git push -f",
        "grep 'git push -f' notes",
        "git push",
        "cat <<EOF\ngit push -f\nEOF",
        "cat <<'EOF'\n$(git push -f)\nEOF",
        "git push --force-with-lease",
        "git push; rm -f x",
        "git commit -m \"$(cat <<'EOF'\ndon't git push -f\nEOF\n)\"",
        "git push -f --dry-run",
        "git stash push -f",
        "git -C push fetch -f",
        "command -v git push -f",
        "echo '$(git push -f)'",
        "git push -o -f",
        "git push -- -f",
        "bash script.sh 'git push -f'",
        "python <<EOF\ngit push -f\nEOF",
        "",
    ],
)
def test_a_mention_is_not_a_command(line):
    assert not stops(ENGINE, line, "shell")


@given(
    st.lists(st.sampled_from([*"'\"`\\$(){}<>|&;#\n \0é", "<<", "EOF", "bash -c ", "$(", "sudo ", "cd ", "x="])).map(
        "".join
    )
    | st.text()
)
@settings(max_examples=examples(1500))
def test_no_text_crashes_the_parser(line):
    assert isinstance(stops(ENGINE, line, "shell"), bool)


def test_past_the_limits_it_refuses_and_a_large_file_write_is_ordinary():
    for line in ("$(" * 100 + "x" + ")" * 100, "sudo " * 100 + "x", "x;" * 100_000):
        with pytest.raises(TooLarge):
            commands(line)
    assert stops(ENGINE, f"cat > big <<EOF\n{'$x ' * 1_700_000}\nEOF\ngit push -f", "shell")
    assert stops(ENGINE, f"echo '{'a b ' * 1_250_000}' > big; git push -f", "shell")


WORDS = st.lists(
    st.sampled_from(["a", "-f", "'b c'", '"d e"', "f\\ g", "h'i'\"j\"", "'probe x'", "'#'", '"a;b"', "--k=v"]),
    max_size=3,
)
SIMPLE = WORDS.map(lambda words: " ".join(["probe", *words]))
SHAPES = [
    "{} && {}",
    "{}; {}",
    "{}\n{}",
    "( {} ) | ( {} )",
    "{{ {}\n}}; {}",
    "if {}\nthen {}\nfi",
    ': "$( {}\n)"; {}',
    ": {0!q}; {1}",
    "bash -c {0!q}; {1}",
    "env A=1 timeout 9 sh -c {0!q} >/dev/null; {1}",
    "eval {0!q}; {1}",
    ": # {0!l}\n{1}",
    ": <<'END'\n{0!l}\nEND\n{1}",
    "bash <<'END'\n{0!l}\nEND\n{1}",
    "for v in 1; do {}\ndone; {}",
    "echo {0!q} | sh; {1}",
]


def shaped(shape, first, second):
    if "{0!l}" in shape and "\n" in first:
        first = "probe flat"
    return shape.replace("{0!q}", "{2}").replace("{0!l}", "{0}").format(first, second, shlex.quote(first))


@given(st.recursive(SIMPLE, lambda inner: st.builds(shaped, st.sampled_from(SHAPES), inner, inner), max_leaves=5))
@settings(max_examples=examples(250))
def test_the_parser_agrees_with_bash_on_what_runs(tmp_path, env, line):
    probe, record = tmp_path / "probe", tmp_path / "ran"
    probe.write_text(f'#!/bin/sh\nIFS="|"\necho "$*" >> {record}\n')
    probe.chmod(0o755)
    record.write_text("")
    subprocess.run(
        ["bash", "-c", line],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:{env['PATH']}"},
        stdin=subprocess.DEVNULL,
        check=True,
    )
    parsed = ["|".join(command.words) for command in commands(line) if command.program == "probe"]
    assert sorted(parsed) == sorted(record.read_text().splitlines())
