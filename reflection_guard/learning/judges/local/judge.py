"""The judge that needs no key. The trained model says how likely a thing is; the owner's wording, how sure."""

from pathlib import Path

from reflection_guard.learning.judges.local import wording
from reflection_guard.learning.judges.local.extraction import (
    Sentence,
    lifted_rules,
    possible_rules,
    rule_after_a_complaint,
)
from reflection_guard.learning.judges.local.model import SHIPPED, Chances, chances
from reflection_guard.records import Category, Exchange, Teaching, Verdict
from reflection_guard.text.clean import one_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.sentences import is_english, sentences

# The least chance for each, chosen on people whom the weights had not seen: see training/README.md.
CORRECTION = 0.3
URGENT = 0.15
PLAIN_RULE = 0.3
CANDIDATE = 0.3

# What the form of a sentence adds to its chance of being a lesson.
_FIRMNESS = {"for good": 0.3, "absolute": 0.3, "ban": 0.1, "directs": 0.05, "other": 0.0}
_ORDERS = ("for good", "absolute", "ban")
_MOST_WEIGHED, _MOST_LESSONS = 5, 3
_SHORT, _LONG = 300, 1000  # characters; a long message is mostly a plan or a paste


class LocalJudge:
    def __init__(self, weights: Path = SHIPPED) -> None:
        self._weights = weights

    def judge(self, exchange: Exchange) -> Verdict:
        words = _to_read(exchange)
        if reason := _unreadable(words):
            return Verdict(label="OK", confidence=0.5, reasoning=reason, judge="local")
        turn = chances(self._weights, words, exchange.assistant)
        rules = [rule for rule in possible_rules(words) if rule.form != "other" or len(words) <= _SHORT]
        run_ons = rule_after_a_complaint(words) if len(words) <= _SHORT else []
        rules = [rule for rule in run_ons if _as_a_gate(rule.text, exchange)[1]] + rules
        weighed = [self._weigh(rule, words, turn, exchange) for rule in rules[:_MOST_WEIGHED]]
        teachings = _best([teaching for teaching, _ in weighed if teaching])
        broken, withdraws = any(broke for _, broke in weighed), lifted_rules(words)
        verdict = Verdict(
            label="OK",
            confidence=round(max(0.5, 1 - turn.correction), 3),
            reasoning=_why_ok(turn, teachings),
            teachings=teachings,
            withdraws=withdraws,
            judge="local",
        )
        only_instructs = len(sentences(words)) == 1 and (withdraws or any(rule.form == "for good" for rule in rules))
        if not broken and (turn.correction < CORRECTION or (only_instructs and not wording.BLAME.find(words))):
            return verdict
        return verdict.but(
            label="CORRECTION",
            category=Category.RULE_REPEATED if wording.TOLD.find(words) else turn.category,
            confidence=round(max(turn.correction, 0.9 if broken else 0.5), 3),
            reasoning="The last turn broke this rule." if broken else "It goes against the assistant's last turn.",
            context=one_line(next(iter(sentences(exchange.assistant[:1000])), ""), 120),
        )

    def urgency(self, exchange: Exchange) -> bool:
        """Whether it is a likely correction or a plain rule, which a model should see at once."""
        words = _to_read(exchange)
        if _unreadable(words):
            return False
        if chances(self._weights, words, exchange.assistant).correction >= URGENT:
            return True
        verdict = self.judge(exchange)
        return bool(verdict.lessons or verdict.withdraws)

    def _weigh(self, rule: Sentence, words: str, turn: Chances, exchange: Exchange) -> tuple[Teaching | None, bool]:
        """What the sentence teaches, if anything, and whether the last turn broke it."""
        # What follows the owner's opening sentence may be a paste of any length.
        length = len(rule.typed) if words.startswith(rule.typed) else len(words)
        clear = not rule.doubtful and length <= _LONG
        compiles, broke = _as_a_gate(rule.text, exchange) if clear and length <= _SHORT else (False, False)
        if rule.form == "other" and not compiles:
            return None, False  # a remark
        of_the_sentence = chances(self._weights, rule.typed, exchange.assistant).lesson
        chance = round(
            max(0, 0.2 * of_the_sentence + 0.2 * turn.lesson + 0.3 * turn.correction + _FIRMNESS[rule.form]), 3
        )
        firm = rule.form in ("for good", "absolute")
        repeated = bool(wording.TOLD.find(words)) and (compiles or rule.form == "ban")
        plain = (firm or repeated) and bool(compiles or of_the_sentence >= PLAIN_RULE or wording.FILED.find(rule.typed))
        of_the_project = compiles and bool(wording.HOUSE_RULE.find(rule.text))
        # "Don't commit" may only limit the next task, though the last one ended in a commit.
        broke = broke and bool(
            plain or of_the_project or turn.correction >= CORRECTION or wording.HABIT.find(rule.text)
        )
        if clear and (plain or of_the_project or broke):
            return Teaching(text=rule.text, standing=plain, chance=chance), broke
        if compiles or (chance >= CANDIDATE and (clear or of_the_sentence >= PLAIN_RULE)):
            return Teaching(text=rule.text, sure=False, chance=chance), False
        return None, False


def _to_read(exchange: Exchange) -> str:
    """The owner's words, or only a rule that opens them if the rest is not English."""
    words = own_words(exchange.user)
    opening = [] if is_english(words) else sentences(words[:_SHORT])[:-1][:1]
    return opening[0] if opening and any(rule.form in _ORDERS for rule in possible_rules(opening[0])) else words


def _unreadable(words: str) -> str | None:
    if not any(letter.isalnum() for letter in words):
        return "No words of the owner's own."
    return None if is_english(words) else "Not English, which is all that the local judge reads."


def _as_a_gate(text: str, exchange: Exchange) -> tuple[bool, bool]:
    """Whether it compiles, and whether that gate would have stopped the last turn."""
    from reflection_guard.english.compiler import Draft, Evidence, compile_lesson  # slow to import

    draft = compile_lesson(text, Evidence(exchange.assistant, exchange.tools))
    return isinstance(draft, Draft), isinstance(draft, Draft) and bool(draft.offended)


def _best(teachings: list[Teaching]) -> list[Teaching]:
    """The sure ones, and the likeliest candidate."""
    sure = {teaching.text.lower(): teaching for teaching in teachings if teaching.sure}
    others = [teaching for teaching in teachings if teaching.text.lower() not in sure]
    return list(sure.values())[:_MOST_LESSONS] + sorted(others, key=lambda teaching: -teaching.chance)[:1]


def _why_ok(turn: Chances, teachings: list[Teaching]) -> str:
    if any(teaching.sure for teaching in teachings):
        return "It gives a rule, and names no fault."
    if turn.failure >= 0.5:
        return "It only reports that something still fails."
    return "Nothing says that the assistant got something wrong."
