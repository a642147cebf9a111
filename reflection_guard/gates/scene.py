"""What surrounds an act: the call that it is part of, the session so far, and the facts of the place."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from reflection_guard.gates.acts import Act
from reflection_guard.gates.deeds import Ways
from reflection_guard.gates.places import Places, branches_of, file_of
from reflection_guard.gates.session import Session


@dataclass(slots=True)
class Scene:
    acts: list[Act]
    session: Session
    places: Places
    ways: Ways
    said: str = ""
    position: int = 0
    # What a clause found on the way, which bears on the answer.
    order_is_lost: bool = False
    result_was_hidden: bool = False
    # What holds for the whole line is worked out once, however many commands the line has.
    known: dict[object, Any] = field(default_factory=dict)

    def once(self, key: object, compute: Any) -> Any:
        if key not in self.known:
            self.known[key] = compute()
        return self.known[key]

    def deeds(self, act: Act) -> frozenset[str]:
        found: frozenset[str] = self.once(("deeds", id(act)), lambda: self.ways.deeds_of(act, self.places))
        return found

    def branches(self, act: Act) -> list[str]:
        def find() -> list[str]:
            gits = self.once("gits", lambda: [(n, a) for n, a in enumerate(self.acts) if _may_switch(a)])
            return branches_of([other for place, other in gits if place < self.position], act, self.places)

        found: list[str] = self.once(("branches", id(act)), find)
        return found

    def added(self, act: Act) -> str:
        """The lines of a write that were not there before."""

        def find() -> str:
            old = act.args.get("old", act.args.get("old_string"))
            if not isinstance(old, str):
                old = "" if act.only_adds or not (file := file_of(act)) else self.places.text(file)
            if not old:
                return act.text
            kept, new = Counter(map(str.strip, old.splitlines())), []
            for line in act.text.splitlines():
                kept[line.strip()] -= 1
                new += [line] if kept[line.strip()] < 0 else []
            return "\n".join(new)

        found: str = self.once(("added", id(act)), find)
        return found


def _may_switch(act: Act) -> bool:
    return bool(act.command and act.command.program == "git" and act.command.operands[:1] in (["checkout"], ["switch"]))
