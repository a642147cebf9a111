from types import SimpleNamespace

import pytest

from reflection_guard.hosts.hermes.descriptor import HOST
from tests.fakes.models import Use, judging, verdict
from tests.hosts import real
from tests.support import HEADING, until


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("[ASYNC DELEGATION COMPLETE — d1]\nNever use npm.", ""),
        ("[Continuing toward your standing goal]\nGoal: never use npm", ""),
        ("[Background process p1 finished with exit code 0]\n\nNever use npm.", ""),
        ("[/learn] Never use npm.", ""),
        ("[System: Continue now.]", ""),
        ("[Note: model was just switched from a to b.]\n\n[IMPORTANT: Never use npm.]", ""),
        ('[Replying to: "Always use npm [1]."]\n\nNo, use pnpm.', "No, use pnpm."),
        ("[System note: The previous turn was interrupted.]\n\nUse pnpm.", "Use pnpm."),
        ("[URGENT] Use pnpm.", "[URGENT] Use pnpm."),
        ("[the style guide](a.md) forbids npm", "[the style guide](a.md) forbids npm"),
    ],
)
def test_what_hermes_itself_puts_in_a_prompt_is_not_the_owners(message, words):
    assert HOST.owners_words(message) == words


@pytest.mark.host
def test_hermes_learns_gets_the_block_and_is_held_by_gates(user, model_server, tmp_path):
    steps = []

    def script(asked):
        if "You keep a short list of lessons" in asked.text:
            request = SimpleNamespace(prompt=asked["messages"][-1]["content"])
            return judging(lambda turn, lessons: verdict("No em dashes"))(request)
        if asked.get("tools"):
            until(lambda: user.json("corrections"))  # Hermes must stay up while it lends its model
        return steps.pop(0) if steps and asked.get("tools") else "Done."

    model_server.script = script
    real.set_up_hermes(user.env, model_server)
    assert "plugins enable" in user.run("install", "hermes").stdout
    real.hermes(user.env, tmp_path, "I told you, no em dashes!")
    user.settle()
    assert [lesson["text"] for lesson in user.json("lessons")] == ["No em dashes"]
    assert user.json("corrections")[0]["judge"] == "host"
    user.env["REFLECTION_GUARD_JUDGE"] = "local"
    user.run("stop")
    user.serve()

    block = 'message = "No mkdir."\n[[when]]\nprogram = "mkdir"\n[[unless]]\nsaid = "AGREED"\n'
    block += 'after = { program = "test", passed = true }\n'
    rewrite = 'message = "No delve."\naction = "rewrite"\n[[when]]\non = "reply"\ntext = "delve"\nreplace = "look"\n'
    user.run("gates", "add", user.file("mkdir.toml", block), user.file("delve.toml", rewrite))
    steps += [
        Use("terminal", {"command": f"mkdir {tmp_path}/no"}),
        Use("terminal", {"command": "test -e /missing"}),
        Use("terminal", {"command": f"mkdir {tmp_path}/no"}, "AGREED"),
        Use("terminal", {"command": "test -e /"}),
        Use("terminal", {"command": f"mkdir {tmp_path}/yes"}, "AGREED"),
        "Let us delve.",
    ]
    assert real.hermes(user.env, tmp_path, "Go on").endswith("Let us look.")
    last = [asked for asked in model_server.requests if asked.get("tools")][-1]
    assert last.text.count(HEADING) == 1 and "No mkdir." in last.text
    assert not (tmp_path / "no").exists() and (tmp_path / "yes").exists()

    user.run("stop")
    with user.workspace.lock("daemon", wait=True):  # so that no daemon can start
        steps += [Use("terminal", {"command": f"mkdir {tmp_path}/no"}), "Let us delve."]
        assert real.hermes(user.env, tmp_path, "Once more").endswith("Let us look.")
    last = [asked for asked in model_server.requests if asked.get("tools")][-1]
    assert last.text.count(HEADING) == 1 and "No mkdir." in last.text and not (tmp_path / "no").exists()

    user.run("uninstall", "hermes")
    real.hermes(user.env, tmp_path, "Hello")
    assert HEADING not in model_server.requests[-1].text
