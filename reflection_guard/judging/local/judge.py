"""The judge that needs no key: the encoder, word cues and a trained head."""

import logging
import re
from collections.abc import Callable
from functools import lru_cache

from reflection_guard.errors import GuardError
from reflection_guard.judging.local import download
from reflection_guard.judging.local.cues import BLAME, HINT, RULE
from reflection_guard.judging.local.encoder import Encoder, Vector
from reflection_guard.judging.local.extraction import lessons_in, withdrawals_in
from reflection_guard.judging.local.features import features
from reflection_guard.judging.local.head import trained
from reflection_guard.lessons.matching import Similarity
from reflection_guard.proposals.compiler import Draft, Evidence, compile_lesson
from reflection_guard.records import Category, Exchange, Teaching, Verdict
from reflection_guard.settings import Settings
from reflection_guard.text.clean import one_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.sentences import is_english, sentences, surely_english

log = logging.getLogger(__name__)

_NOT_A_COMPLAINT = {"own_fault", "new_mind", "relays", "assistant_asked"}


class LocalJudge:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._encoder: Encoder | None = None
        self._encode: Callable[[str], Vector] | None = None
        self._broken = settings.judge == "cues"

    @property
    def encoder(self) -> Encoder | None:
        """Loaded as soon as it is there."""
        if self._encoder is None and not self._broken and download.is_there(self._settings):
            try:
                self._encoder = Encoder(download.encoder_folder(self._settings))
                self._encode = lru_cache(maxsize=512)(self._encoder.encode)
            except GuardError as error:
                log.warning("Judging by word cues alone: %s", error)
                self._broken = True
        return self._encoder

    @property
    def similarity(self) -> Similarity | None:
        encode = self._encode if self.encoder else None
        return (lambda first, second: float(encode(first) @ encode(second))) if encode else None

    def judge(self, exchange: Exchange) -> Verdict:
        return self.screen(exchange)[0]

    def screen(self, exchange: Exchange) -> tuple[Verdict, bool]:
        """The verdict, and whether it is so plainly OK that no model need look."""
        words, name = own_words(exchange.user), "local" if self.encoder else "cues"
        if not re.search(r"[^\W_]", words):
            return Verdict(label="OK", confidence=0.99, reasoning="No words of the user's own.", judge=name), True
        if not is_english(words):
            reasoning = "Not English, which is all that the local judge reads."
            return Verdict(label="OK", confidence=0.5, reasoning=reasoning, judge=name), False
        reply = f"{_doings(exchange)} {exchange.assistant}".strip()
        head, seen = trained(with_encoder=self.encoder is not None), features(words, reply, self.encoder)
        scores = head.score(seen)
        withdraws = withdrawals_in(words)
        if scores.correction < head.threshold and not seen.named.keys() & _NOT_A_COMPLAINT:
            scores = scores._replace(correction=0.9, lasting=1) if _broke_the_rule(words, exchange) else scores
        if scores.correction < head.threshold or (withdraws and "blame" not in seen.named):
            verdict = Verdict(
                label="OK",
                confidence=round(max(0.5, 1 - scores.correction), 3),
                reasoning="Nothing says that the assistant got something wrong.",
                withdraws=withdraws,
                judge=name,
            )
            return verdict, scores.correction < head.screen and surely_english(words)
        signs = sorted(cue.replace("_", " ") for cue in seen.named.keys() & (BLAME | RULE | HINT))
        is_fact = scores.category == Category.FACTUAL_ERROR
        verdict = Verdict(
            label="CORRECTION",
            category=scores.category,
            confidence=round(scores.correction, 3),
            reasoning=f"Cues: {', '.join(signs)}." if signs else "It goes against the assistant's last turn.",
            context=one_line(next(iter(sentences(reply[:1000])), ""), 120),
            teachings=[
                Teaching(text=text)
                for text in lessons_in(words, exchange.assistant, lasting=scores.lasting, is_fact=is_fact)
            ],
            withdraws=withdraws,
            judge=name,
        )
        return verdict, False


def _broke_the_rule(words: str, exchange: Exchange) -> bool:
    """However mildly a rule is put, it is a correction if a gate for it would have stopped the last turn."""
    about_the_next_text = re.search(r"(?i)\bkeep (?:it|this|that)\b", words)
    rules = lessons_in(words, "", lasting=1, is_fact=False) if len(words) < 400 and not about_the_next_text else []
    drafts = (compile_lesson(rule, Evidence(exchange.assistant, exchange.tools)) for rule in rules)
    return any(isinstance(draft, Draft) and draft.offended for draft in drafts)


def _doings(exchange: Exchange) -> str:
    named = (str(call.args.get("command") or call.args.get("path") or call.tool) for call in exchange.tools[-2:])
    return " ".join(f"I ran {one_line(name, 100)}." for name in named)
