"""The local judge needs no key. Its trained models say how likely a thing is; the owner's wording, how sure.

The network reads tokens. A linear model reads short runs of words and letters, and errs on other turns, so both vote.
Training imports `tokens`, `ngrams` and `features`, so retrain after a change to those: see training/README.md.
"""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from reflection_guard import hosts
from reflection_guard.english import shapes
from reflection_guard.english.messages import BLAME, HOUSE_RULE, NO_BLAME, TOLD, Message, Sentence, read_message
from reflection_guard.english.reader import ORDERS, Form, read
from reflection_guard.errors import GuardError
from reflection_guard.learning.lessons.matching import WEAK, relation, stance
from reflection_guard.records import Category, Exchange, Lesson, Teaching, Verdict
from reflection_guard.shipped_files import require_onnxruntime
from reflection_guard.text.clean import one_line
from reflection_guard.text.own_words import own_words
from reflection_guard.text.sentences import is_english, sentences

if TYPE_CHECKING:
    from reflection_guard.english.compiler import Draft

_MOST_READ = 400  # characters
_LENGTHS = (1.0, 1.0, 0.5)
_START = 101
_SEPARATOR = 102
_OF_THE_MESSAGE = 72  # tokens
_OF_THE_REPLY = 24
_LETTERS_IN_A_TOKEN = 10  # at most, near enough: saves splitting a long paste that is then cut
SHIPPED = Path(__file__).parent / "weights"
# Added to the log odds of a correction. These are too rare in real turns for training to weigh them fully.
_SHIFTS = ((NO_BLAME, -2.0), (BLAME, 1.5))
# A long message is mostly a new brief, and both models read only its start.
_LONG_BRIEF = 600
_SHIFT_IF_LONG = -1.5


def tokens(encode: Callable[[str], list[int]], words: str, reply: str) -> tuple[list[int], list[int]]:
    """Encode the start of the owner's words and the end of the reply, with 0 or 1 for whose each token is."""
    first = [_START, *encode(words[: _OF_THE_MESSAGE * _LETTERS_IN_A_TOKEN])[1:-1][:_OF_THE_MESSAGE], _SEPARATOR]
    second = [*encode(reply[-_OF_THE_REPLY * _LETTERS_IN_A_TOKEN :])[1:-1][-_OF_THE_REPLY:], _SEPARATOR]
    return first + second, [0] * len(first) + [1] * len(second)


def ngrams(words: str) -> tuple[list[str], list[str], list[str]]:
    """List the words and their pairs, runs of two to four letters, and the opening words."""
    text = words[:_MOST_READ].lower()
    parts = ["^", *re.findall(r"[\w']+|\?", text)]
    padded = [f" {word} " for word in text.split()]
    runs = [f"#{word[at : at + size]}" for word in padded for size in (2, 3, 4) for at in range(len(word) - size + 1)]
    start = [part for part in parts[1:] if part != "?"][:4]
    opening = [f"@{gram}" for gram in (*start, " ".join(start[:2]), " ".join(start[:3]))]
    return parts + [f"{first} {second}" for first, second in pairwise(parts)], runs, opening


def features(words: str, table: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """Compute TF-IDF, with each kind scaled to its length. A row of `table` begins with the IDF."""
    found = {}
    for kind, scale in zip(ngrams(words), _LENGTHS, strict=True):
        values = {gram: (1 + math.log(n)) * table[gram][0] for gram, n in Counter(kind).items() if gram in table}
        length = math.hypot(*values.values())
        found.update({gram: scale * value / length for gram, value in values.items()})
    return found


def logit(words: str, table: Mapping[str, Sequence[float]], bias: float) -> float:
    """Compute the log odds of a correction."""
    return bias + sum(value * table[gram][1] for gram, value in features(words, table).items())


class Chances(NamedTuple):
    correction: float
    lesson: float
    failure: float  # that the owner only reports that something still fails
    category: Category


@lru_cache(maxsize=32)  # a turn is read for its urgency, and again for its verdict
def chances(folder: Path, words: str, reply: str) -> Chances:
    import numpy as np

    tokenizer, session, linear = _load(folder)
    # The tokenizer refuses half of a surrogate pair, which a cut emoji leaves behind.
    ids, sides = tokens(lambda text: tokenizer.encode(text.encode(errors="replace").decode()).ids, words, reply)
    logits = session.run(None, {"ids": np.array([ids], np.int64), "sides": np.array([sides], np.int64)})[0][0]
    logits[0] = (logits[0] + logit(words, **linear)) / 2
    logits[0] += next((shift for phrase, shift in _SHIFTS if phrase.find(words[:400])), 0)
    logits[0] += _SHIFT_IF_LONG * (len(words) > _LONG_BRIEF)
    correction, lesson, failure = (1 / (1 + np.exp(-logits[:3]))).tolist()
    return Chances(correction, lesson, failure, list(Category)[logits[3:].argmax()])


@cache
def _load(folder: Path) -> tuple[Any, Any, dict[str, Any]]:
    # Its official builds report to Microsoft from the moment that they are loaded.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 3
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options, ["CPUExecutionProvider"])
        return tokenizer.compile(), session, json.loads((folder / "ngrams.json").read_bytes())
    except Exception as error:  # neither library has an error class of its own
        raise GuardError(f"The local judge can't load {folder}: {error}. Install reflection-guard again.") from error


# The least chance for each, chosen on people whom the weights had not seen: see training/README.md.
CORRECTION = 0.3
URGENT = 0.15
PLAIN_RULE = 0.3
CANDIDATE = 0.3

# What the form of a sentence adds to its chance of being a lesson.
_FIRMNESS = {"for good": 0.3, "absolute": 0.3, "ban": 0.1, "directs": 0.05, "other": 0.0}
_MOST_WEIGHED = 5  # sentences of a message, unless it is a list of rules
_MOST_RULES = 30
_SHORT = 300  # characters
_LONG = 1000  # a longer message is mostly a plan or a paste
_TERSE_WORDS = 4
_GRUMBLE_WORDS = 40


class LocalJudge:
    def __init__(self, weights: Path = SHIPPED) -> None:
        require_onnxruntime()
        self._weights = weights

    def judge(self, exchange: Exchange) -> Verdict:
        words = _to_read(exchange)
        reason = _unreadable(words)
        if reason:
            return Verdict(label="OK", confidence=0.5, reasoning=reason, judge="local")
        turn = chances(self._weights, words, exchange.assistant)
        message = read_message(words, exchange.user, _rule_file_names())
        rules = [rule for rule in message.sentences if rule.form != "other" or len(words) <= _SHORT]
        rules.sort(key=lambda rule: get_args(Form).index(rule.form))
        most = _MOST_RULES if message.is_a_list_of_rules else _MOST_WEIGHED
        weighed = [self._weigh(rule, message, words, turn, exchange) for rule in rules[:most]]
        teachings = _best([teaching for teaching, _ in weighed if teaching])
        broken = any(broke for _, broke in weighed)
        withdraws = message.lifted
        verdict = Verdict(
            label="OK",
            confidence=round(max(0.5, 1 - turn.correction), 3),
            reasoning=_why_ok(turn, teachings),
            teachings=teachings,
            withdraws=withdraws,
            judge="local",
        )
        only_instructs = len(sentences(words)) == 1 and (withdraws or any(rule.form == "for good" for rule in rules))
        if not broken and (turn.correction < CORRECTION or (only_instructs and not BLAME.find(words))):
            return verdict
        return verdict.but(
            label="CORRECTION",
            category=Category.RULE_REPEATED if TOLD.find(words) else turn.category,
            confidence=round(max(turn.correction, 0.9 if broken else 0.5), 3),
            reasoning="The last turn broke this rule." if broken else "It goes against the assistant's last turn.",
            context=one_line(next(iter(sentences(exchange.assistant[:1000])), ""), 120),
        )

    def urgency(self, exchange: Exchange) -> bool:
        """Tell whether it is a likely correction or a plain rule, which a model should see at once."""
        words = _to_read(exchange)
        if _unreadable(words):
            return False
        if chances(self._weights, words, exchange.assistant).correction >= URGENT:
            return True
        verdict = self.judge(exchange)
        return bool(verdict.lessons or verdict.withdraws)

    def _weigh(
        self, rule: Sentence, message: Message, words: str, turn: Chances, exchange: Exchange
    ) -> tuple[Teaching | None, bool]:
        """Return what the sentence teaches, if anything, and whether the last turn broke it."""
        # What follows the owner's opening sentence may be a paste of any length.
        length = len(rule.typed) if words.startswith(rule.typed) else len(words)
        clear = not rule.doubtful and (length <= _LONG or message.is_a_list_of_rules)
        draft = _draft(rule.text, exchange) if clear and length <= _SHORT else None
        compiles = draft is not None
        if rule.form == "other" and not compiles:
            return None, False  # a remark
        of_the_sentence = chances(self._weights, rule.typed, exchange.assistant).lesson
        chance = round(
            max(0, 0.2 * of_the_sentence + 0.2 * turn.lesson + 0.3 * turn.correction + _FIRMNESS[rule.form]), 3
        )
        firm = rule.form in ("for good", "absolute")
        repeated = bool(TOLD.find(words)) and (compiles or rule.form == "ban")
        plain = (firm or repeated) and bool(
            compiles
            or of_the_sentence >= PLAIN_RULE
            or shapes.FILED.find(rule.typed)
            or shapes.END_DATE.find(rule.text)
        )
        plain = plain or (message.is_a_list_of_rules and rule.form != "other")
        of_the_project = compiles and bool(HOUSE_RULE.find(rule.text))
        # "Don't commit" may only limit the next task, though the last one ended in a commit.
        meant = plain or of_the_project or turn.correction >= CORRECTION or shapes.HABIT.find(rule.text)
        broke = bool(draft and draft.offended and meant)
        if clear and (plain or of_the_project or broke):
            return Teaching(text=rule.text, standing=plain, chance=chance), broke
        if compiles or (chance >= CANDIDATE and (clear or of_the_sentence >= PLAIN_RULE)):
            return Teaching(text=rule.text, sure=False, chance=chance), False
        return None, False


def with_repeats(verdict: Verdict, exchange: Exchange, lessons: Iterable[Lesson]) -> Verdict:
    """Take a grumble that states no rule for a repeat, if it names a lesson that the last turn broke."""
    words = own_words(exchange.user)
    corrects = verdict.label == "CORRECTION"
    too_long = len(words.split()) > (_GRUMBLE_WORDS if corrects else _TERSE_WORDS)
    if verdict.lessons or verdict.withdraws or too_long or shapes.FOR_NOW.find(words):
        return verdict
    named = stance(words).terms - WEAK
    for lesson in lessons:
        held = stance(lesson.text)
        # A terse "pnpm!" is a correction only if it names what the lesson asks for.
        if named & (held.terms if corrects else held.wanted) and relation(words, lesson.text) != "opposite":
            draft = _draft(lesson.text, exchange)
            if draft and draft.offended:
                return verdict.but(
                    label="CORRECTION",
                    category=Category.RULE_REPEATED,
                    reasoning=f"It names what {lesson.id} is about, and the last turn broke that.",
                    teachings=[Teaching(text=lesson.text, repeats=lesson.id)],
                )
    return verdict


def _to_read(exchange: Exchange) -> str:
    """Return the owner's words, or only a rule that opens them if the rest is not English."""
    words = own_words(exchange.user)
    opening = [] if is_english(words) else sentences(words[:_SHORT])[:-1][:1]
    return opening[0] if opening and read(opening[0]).form in ORDERS else words


def _unreadable(words: str) -> str | None:
    if not any(letter.isalnum() for letter in words):
        return "No words of the owner's own."
    return None if is_english(words) else "Not English, which is all that the local judge reads."


@cache
def _rule_file_names() -> set[str]:
    globs = (glob for files in hosts.rule_files().values() for glob in (*files.in_a_folder, *files.in_home))
    return {glob.rpartition("/")[2].lower() for glob in globs}


def _draft(text: str, exchange: Exchange) -> "Draft | None":
    from reflection_guard.english.compiler import Draft, Evidence, compile_lesson  # slow to import

    draft = compile_lesson(text, Evidence(exchange.assistant, exchange.tools))
    return draft if isinstance(draft, Draft) else None


def _best(teachings: list[Teaching]) -> list[Teaching]:
    """Keep the sure ones, and the likeliest candidate."""
    sure = {teaching.text.lower(): teaching for teaching in teachings if teaching.sure}
    others = [teaching for teaching in teachings if teaching.text.lower() not in sure]
    return list(sure.values()) + sorted(others, key=lambda teaching: -teaching.chance)[:1]


def _why_ok(turn: Chances, teachings: list[Teaching]) -> str:
    if any(teaching.sure for teaching in teachings):
        return "It gives a rule, and names no fault."
    if turn.failure >= 0.5:
        return "It only reports that something still fails."
    return "Nothing says that the assistant got something wrong."
