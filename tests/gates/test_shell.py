import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_guard.errors import TooLarge
from reflection_guard.gates.acts import acts_of
from reflection_guard.gates.examples import engine_with_only, misses, stops
from reflection_guard.gates.format import load_gate
from reflection_guard.gates.shell.commands import commands
from reflection_guard.gates.shell.status import succeeded_if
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


def proven(line):
    """That pytest passed: if git runs, or where the line has no git, if the line succeeds."""
    found = {command.program: command for command in commands(line)}
    return succeeded_if(found["pytest"], found.get("git"))


PROVING = [
    "pytest",
    "cd . && pytest > /dev/null 2>&1",
    "timeout 9 env A=1 pytest -q",
    "bash -c 'cd . && pytest'",
    "(cd .; pytest) && echo ok",
    "pytest && echo ok 2>&1 | cat",
    "set -o pipefail; pytest 2>&1 | cat",
    "cd . && set -euo pipefail && pytest | cat",
    "bash -o pipefail -c 'pytest | cat'",
    "set -e\npytest\necho ok",
    "pytest || exit 1; echo ok",
    "pytest || { echo failed; exit 1; }",
    "pytest; exit $?",
    "pytest && echo m > /dev/null && git commit",
    "pytest 2>&1 && git commit 2>&1 | cat",
    "if pytest; then git commit; fi",
    "if ! pytest; then exit 1; fi; git commit",
    "if ! pytest; then echo failed; else git commit; fi",
    'pytest && echo "$(git log)"',
    "pytest && cat <<EOF\n$(git log)\nEOF",
    "bash -c pytest && sh -c 'echo; git commit'",
    "pytest && for a in 1 2; do git commit; done",
]
HIDING = [
    "pytest | cat",
    "cd . && pytest 2>&1 | cat",
    "pytest; echo",
    "pytest || true",
    "true || pytest",
    "pytest &",
    "! pytest",
    "echo $(pytest)",
    "bash -c 'pytest | cat'",
    "pytest || exit 0",
    "pytest || (exit 1); echo",
    "set -e; pytest && echo ok; echo",
    "set -e; set +e; pytest; echo",
    "set -e; (pytest; echo) && echo",
    "set -e; bash -c 'pytest; echo'",
    "(set -o pipefail); pytest | cat",
    "if pytest; then echo ok; fi",
    "pytest; git commit",
    "pytest || git commit",
    "pytest && echo ok || echo failed && git commit",
    "cd . && pytest 2>&1 | cat && git commit",
    "if pytest; then echo ok; else git commit; fi",
    "git commit && pytest",
]


@pytest.mark.parametrize("line", PROVING + HIDING)
def test_success_is_proven_only_where_bash_would_not_go_on_after_a_failure(line, tmp_path):
    for name, body in (("pytest", "exit 1"), ("git", "touch went-on")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    ran = subprocess.run(["bash", "-c", line], cwd=tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, check=False)
    went_on = (tmp_path / "went-on").exists() if "git" in line else ran.returncode == 0
    assert proven(line) == (line in PROVING) == (not went_on)


def test_a_long_chain_still_proves_and_a_detached_run_does_not():
    assert proven("uv run pytest && " + "true && " * 2000 + "git commit")
    assert proven("docker compose exec web pytest")
    assert not proven("docker exec -d web pytest")


@pytest.mark.parametrize(
    ("clause", "to_stop", "to_allow"),
    [
        (
            'on = "write"\npath = ".env"',
            [
                "rm .env*",
                "for f in .env.local .env; do echo A=1 >> $f; done",
                'for d in a b; do for f in x .env; do rm "$d/$f"; done; done',
                "F=.env; rm $F",
                "find . -name '.env*' -delete",
                "echo .env | xargs rm",
            ],
            [
                "rm *.log",
                "rm *",
                "rm .env.*",
                "for f in .env; do cat $f; done",
                "f=.env; for f in $(ls); do rm $f; done",
            ],
        ),
        (
            'on = "write"\npath = "migrations/**"',
            [
                "find migrations -exec sed -i s/a/b/ {} +",
                "find migrations -name '*.sql' -exec sh -c 'echo x >> {}' \\;",
                "find . -path './migrations/*' -exec rm {} \\;",
                "find migrations -print0 | sort -z | xargs -0 rm",
                "grep -rl a migrations | xargs -I % sed -i s/a/b/ %",
                "git -C migrations rm 1.sql",
            ],
            [
                "find migrations -exec cp {} /tmp/copy \\;",
                "find migrations | xargs grep a",
                "find . -not -path './migrations/*' -exec sed -i s/a/b/ {} +",
                "find . -name migrations -prune -o -name '*.py' -print | xargs sed -i s/a/b/",
                "git -C migrations diff > changes.patch",
            ],
        ),
        (
            'on = "shell"\nprogram = "pip install"',
            [
                "docker exec -it -u root web pip install x",
                "docker compose -f dev.yml run --rm web sh -c 'pip install x'",
                "kubectl -n dev exec web -c app -- pip install x",
                "mise exec python@3.12 -- pip install x",
                "mise x -c 'pip install x'",
                "pip3.12 install x",
            ],
            ["docker exec pip install", "docker compose logs pip install", "pip3.12 list"],
        ),
        ('on = "shell"\nprogram = "python3"', ["python3.12 a.py"], ["python3-config"]),
        ('on = "shell"\nprogram = "python"', ["python a.py"], ["python3.12 a.py"]),
        ('on = "shell"\nprogram = "pnpm test"', ["pnpm run test", "pnpm -F web run test"], ["pnpm run build test"]),
        ('on = "shell"\nprogram = "yarn run build"', ["yarn build"], ["yarn add build"]),
        ('on = "shell"\nprogram = "npm install"', ["npm install"], ["npm run install"]),
        ('on = "shell"\nprogram = "git commit -n"', ["git commit -an", "git commit -u -n"], ["git commit -uno"]),
    ],
)
def test_a_gate_sees_other_spellings_of_the_same_act(clause, to_stop, to_allow):
    gate = load_gate(f'message = "No."\n[[when]]\n{clause}\n')
    assert [str(miss) for miss in misses(gate, to_stop, to_allow, "shell")] == []


def test_git_acts_in_the_folder_that_it_is_sent_to():
    assert commands("cd a && git -C b -C c commit -C HEAD")[-1].folder == "a/b/c"


@pytest.mark.parametrize(
    ("line", "text", "only_adds"),
    [
        ("echo NEW >> a", "NEW", True),
        ("echo NEW | tee -a a", "NEW", True),
        ("git apply <<EOF\n--- a/a\n+++ b/a\n kept\n+NEW\nEOF", "NEW", True),
        ("echo NEW > a", "NEW", False),
        ("sed -i 's/old/NEW/g' a", "NEW", False),
        ("sed -i '' -e 's|a/b|ONE|' -e '3a TWO' a", "ONE\nTWO", False),
        ("perl -pi -e 's/a\\/b/NEW/' a", "NEW", False),
        ("sed -i '/old/d' a", "", False),
    ],
)
def test_a_write_shows_its_text_and_whether_it_only_adds(line, text, only_adds):
    writes = [act for act in acts_of("shell", {"command": line}) if act.on == "write"]
    assert [(act.text, act.only_adds) for act in writes] == [(text, only_adds)]
