"""Where a new lesson holds."""

from reflection_guard.records import Exchange, Teaching
from reflection_guard.text.phrases import Phrase

HERE = Phrase(
    "in this project",
    r"\bhere\b(?!'s| is\b)|\b(?:this|our) (?:repo\w*|project|codebase|app)\b|\b(?:AGENTS|CLAUDE)\.md",
    examples=["in this repo use npm", "no tabs here", "add to AGENTS.md: no tabs"],
    counterexamples=["here's the thing", "no emoji"],
)
EVERYWHERE = Phrase(
    "in every project",
    r"\b(?:(?:any|every|all|each)(?: of)?(?: my)? (?:projects?|repos?|repositor\w+)|everywhere)\b",
    examples=["use pnpm in all my projects", "that goes for any repo"],
    counterexamples=["never install globally", "all the project's tests"],
)
_ABOUT_PROSE = Phrase(
    "about how the assistant writes",
    r"\b(?:emojis?|dash(?:es)?|bullets?|tone|verbose|jargon|apolog\w+|exclamation|call me|repl(?:y|ies)|answers|"
    r"responses|wordy|concise|flatter\w*|preambles?|disclaimers?|spelling|markdown|say(?:ing)?)\b",
    examples=["No em dashes", "Keep replies short"],
    counterexamples=["Use the dashboard", "Name scripts in kebab case"],
)


def scope_of(teaching: Teaching, words: str, exchange: Exchange) -> str | None:
    """Unless its judge can tell, a lesson stays in its project if it isn't about how the assistant writes."""
    if teaching.reach:
        return exchange.project if teaching.reach == "project" else None
    if EVERYWHERE.find(words):
        return None
    return None if _ABOUT_PROSE.find(teaching.text) and not HERE.find(words) else exchange.project
