"""Text on its way to a chat app."""

import pytest
from markdown_it import MarkdownIt

from reflection_guard import hosts
from reflection_guard.text.clean import as_markdown, without_pings


@pytest.mark.parametrize(
    "text",
    [
        'Learnt L1: "Never edit __init__.py, *.lock or **/dist/*".',
        "Mail kim_lee@example.com about @types/node and ~/notes, for $5 or $6",
        "A lone ` and a [link](http://example.com/a_b_) and <b>this</b> &amp; C:\\temp\\*",
        "# not a heading ||nor a spoiler|| [[reply_to_current]]",
        "  stop:  echo `date` > a_b_c && rm *.o *.a",
    ],
)
def test_markdown_renders_to_the_text_that_was_written(text):
    [paragraph] = [token for token in MarkdownIt("js-default").parse(as_markdown(text)) if token.type == "inline"]
    assert {token.type for token in paragraph.children} <= {"text", "code_inline"}
    assert "".join(token.content for token in paragraph.children) == text.strip()


def test_a_command_of_ours_stays_one_code_span():
    text = 'It stopped ("`rm -rf *`"). `/reflection wrong B1` marks it.'
    assert as_markdown(text) == text


def test_only_mentions_are_broken():
    assert without_pings("kim@example.com, bob@here.com, @types/node") == "kim@example.com, bob@here.com, @types/node"
    assert without_pings("@everyone @here <@400> <@&7> <!channel>").count("\u200b") == 5


def test_codex_is_told_to_type_a_space_first():
    line = "`/reflection dismiss L1` drops it."
    assert hosts.find("codex").for_the_owner(line).startswith("` /reflection dismiss L1` drops it.")
    assert hosts.find("claude-code").for_the_owner(line) == line
