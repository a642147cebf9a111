"""Plain `messages` arrays, and ChatGPT's export."""

from collections.abc import Iterator

from reflection_guard import hosts
from reflection_guard.hosts.claude_code.transcripts import identifying_words, owners_words
from reflection_guard.hosts.conversation import TOOL_RESULTS, Conversation, Entry, parts_of, text_of
from reflection_guard.records import Exchange


def read_message(message: Entry, talk: Conversation) -> list[Exchange]:
    """Read one message, in OpenAI's shape or Anthropic's."""
    role = str(message.get("role")).lower()
    content = message.get("content")
    for result in parts_of(content, "tool_result"):
        talk.result(result.get("tool_use_id"), ok=not result.get("is_error"), output=text_of(result.get("content")))
    if role in ("assistant", "model", "ai"):
        talk.assistant(text_of(content))
        talk.forms = talk.forms or {name: form for host in hosts.every() for name, form in host.tools.items()}
        for use in parts_of(content, "tool_use"):
            talk.tool(use.get("name"), use.get("input"), use.get("id"))
        for call in message.get("tool_calls") or []:
            talk.tool(call["function"]["name"], call["function"].get("arguments"), call.get("id"))
    elif role in ("user", "human"):
        text = "" if text_of(content).startswith("<environment_context>") else text_of(content)
        time = next((message[key] for key in ("time", "timestamp", "created_at") if message.get(key)), None)
        return talk.user(owners_words(text), message.get("id"), time, known_by=identifying_words(text))
    elif role in ("tool", "function"):
        talk.result(message.get("tool_call_id"), ok=None, output=text_of(content))
        talk.not_the_owner(TOOL_RESULTS)
    else:
        talk.not_the_owner("summaries and injected messages")
    return []


def read_messages(chat: Entry, earlier: Conversation) -> Iterator[Exchange]:
    talk = earlier.another(str(chat.get("session") or chat.get("id") or ""), chat.get("project"))
    for message in chat["messages"]:
        yield from read_message(message, talk)


def read_chatgpt(chat: Entry, earlier: Conversation) -> Iterator[Exchange]:
    """A conversation is a tree of edits and retries. Only the branch that was kept is read."""
    nodes = chat["mapping"]
    branch: dict[str, Entry] = {}
    key: str = chat.get("current_node") or next(reversed(nodes), "")
    while key in nodes and key not in branch:
        branch[key] = nodes[key]
        key = nodes[key].get("parent")
    talk = earlier.another(str(chat.get("conversation_id") or chat.get("id") or ""))
    for message in filter(None, (node.get("message") for node in reversed(branch.values()))):
        role = message["author"]["role"]
        content = message.get("content") or {}
        hidden = (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        is_text = content.get("content_type", "text") in ("text", "multimodal_text")
        if hidden or role not in ("user", "assistant") or not is_text:
            talk.not_the_owner(TOOL_RESULTS if role == "tool" else "summaries and injected messages")
        elif role == "assistant":
            talk.assistant(text_of(content.get("parts")) if message.get("recipient", "all") == "all" else "")
        else:
            yield from talk.user(
                text_of(content.get("parts")), message.get("id"), message.get("create_time") or chat.get("create_time")
            )
