import pytest

from reflection_guard.text.sentences import sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["don't push.", "it breaks the build!", "ok?"],
        ["Use `a. B` here, e.g. in tests.", "Then stop."],
        ["Never run git add . in the root.", "Name each file."],
        ["Call System.Exit only in main.go.", "Ask Mr. Lee."],
        ['He said "stop."', "Then he left."],
        ["not that...", "use the other one"],
        ["1. Keep it short."],
        ["A cut emoji \ud83d is kept.", "So is 日本語."],
    ],
)
def test_a_text_is_split_only_where_a_sentence_ends(parts):
    assert sentences(" ".join(parts)) == parts


def test_a_line_break_ends_a_sentence():
    assert sentences("no emoji\r\n\nno tables\n") == ["no emoji", "no tables"]
