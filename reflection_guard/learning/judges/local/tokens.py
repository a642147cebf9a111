"""What the trained model reads of an exchange. Training imports this too, so retrain after a change."""

from collections.abc import Callable

_START, _SEPARATOR = 101, 102
_OF_THE_MESSAGE, _OF_THE_REPLY = 72, 24
_LETTERS_IN_A_TOKEN = 10  # at most, near enough: saves splitting a long paste that is then cut


def tokens(encode: Callable[[str], list[int]], words: str, reply: str) -> tuple[list[int], list[int]]:
    """The start of the owner's words, then the end of the reply; and for each token 0 or 1, for whose it is."""
    first = [_START, *encode(words[: _OF_THE_MESSAGE * _LETTERS_IN_A_TOKEN])[1:-1][:_OF_THE_MESSAGE], _SEPARATOR]
    second = [*encode(reply[-_OF_THE_REPLY * _LETTERS_IN_A_TOKEN :])[1:-1][-_OF_THE_REPLY:], _SEPARATOR]
    return first + second, [0] * len(first) + [1] * len(second)
