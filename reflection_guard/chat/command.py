"""The /reflection command. The shim lets only the owner reach it."""

import asyncio

from reflection_guard.errors import GuardError
from reflection_guard.lessons import editing
from reflection_guard.proposals import builds, decisions
from reflection_guard.proposals.summary import summary
from reflection_guard.runtime.background import Background
from reflection_guard.text.clean import one_line, printable

USAGE = "/reflection [approve ID | watch ID | reject ID | undo ID | show ID | lessons | dismiss [ID] | off GATE]"
_WAIT_FOR_A_BUILD = 15


async def run(background: Background, text: str, who: str) -> str:
    try:
        answer = await _run(background, text.split(), f"chat:{one_line(who, 60)}")
        await background.catch_up()
    except GuardError as error:
        answer = str(error)
    return printable(answer).replace("@", "@\u200b")  # the chat may be Discord or Slack


async def _run(background: Background, words: list[str], who: str) -> str:
    store = background.store
    match [word.lower() for word in words[:1]] + words[1:]:
        case [] | ["proposals"]:
            waiting = [proposal for state in editing.UNDECIDED for proposal in store.proposals.where(state=state)]
            more = [f"{len(waiting) - 5} more wait."] if len(waiting) > 5 else []
            return (
                "\n\n".join([*map(summary, waiting[:5]), *more, USAGE]) if waiting else f"No proposal waits.\n{USAGE}"
            )
        case ["approve" | "watch" as verb, key]:
            proposal = decisions.approve(store, key, who, shadow=verb == "watch")
            await background.catch_up()
            for _ in range(_WAIT_FOR_A_BUILD * 10):
                await asyncio.sleep(0.1)
                if (proposal := store.proposals.need(key)).state not in builds.UNFINISHED:
                    return proposal.result
            return f"{proposal.id} is being built. `/reflection show {proposal.id}` has the result."
        case ["reject", key]:
            return f"{decisions.reject(store, key, who).id} is rejected. Its lesson stays as a reminder."
        case ["undo", key]:
            return decisions.undo(store, key, who).result
        case ["show", key]:
            return summary(store.proposals.need(key))
        case ["off", name]:
            return f"The gate {decisions.set_mode(store, name, 'off', who).id} is off."
        case ["lessons"]:
            hot = list(store.hottest())[:15]
            return "\n".join(f"{one.lesson} ({one.count}x): {one.text}" for one in hot) or "The hot list is empty."
        case ["dismiss", *key] if len(key) < 2:
            latest = store.corrections.latest(1, dismissed=False)
            if not (key or latest):
                return "There is no correction to dismiss."
            dismissed = editing.dismiss(store, key[0] if key else latest[0].id, who)
            quoted = "".join(f' "{one_line(correction.user, 80)}"' for correction in dismissed[:1])
            return f"Dismissed{quoted}. The like of it won't be learnt again."
    return USAGE
