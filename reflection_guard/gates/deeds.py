"""A deed is a thing that can be done by many tools, such as sending mail. A way is one of those tools."""

from reflection_guard.gates.acts import Act


def known_deed(name: str) -> str:
    return name


class Ways:
    def __init__(self, owners: str = "") -> None:
        """`owners` is the text of the owner's own table, which adds to ours."""

    def deeds_of(self, act: Act) -> frozenset[str]:
        return frozenset({act.command.operands[0]} if act.command and act.command.operands else ())
