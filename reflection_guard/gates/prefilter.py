"""The index finds the few clauses that could hold for an act, so that a thousand gates cost as little as ten."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import re2

from reflection_guard.gates.acts import Act, strings
from reflection_guard.gates.clauses import Matcher, Scene, is_bundle
from reflection_guard.gates.format import options
from reflection_guard.gates.places import EVERY_BRANCH

_SET_SIZE = 1000
_DEED = " deed"  # no program has this name


class Patterns:
    """These patterns are all searched in one pass."""

    def __init__(self) -> None:
        self.entries: list[tuple[str, int]] = []
        self.sets: list[tuple[object, list[int]]] = []

    def compile(self) -> None:
        for start in range(0, len(self.entries), _SET_SIZE):
            entries = self.entries[start : start + _SET_SIZE]
            roomy = options()
            roomy.max_mem = 64 << 20
            together = re2.Set.SearchSet(roomy)
            try:
                for pattern in [*(pattern for pattern, _ in entries), "^"]:
                    together.Add(pattern)
                together.Compile()
            except re2.error:
                together = None
            self.sets.append((together, [number for _, number in entries]))

    def search(self, texts: Iterable[str]) -> set[int]:
        found: set[int] = set()
        for text in texts:
            for together, numbers in self.sets:
                # "^" always matches, so no match at all means that RE2 gave up: try each instead.
                hits = together.Match(text) if together else None  # type: ignore[attr-defined]
                found.update([numbers[hit] for hit in hits if hit < len(numbers)] if hits else numbers)
        return found


class Bucket:
    """A bucket holds the clauses about one tool or program, each filed under its most telling key."""

    def __init__(self) -> None:
        self.by_flag: dict[str, list[int]] = defaultdict(list)
        self.by_branch: dict[str, list[int]] = defaultdict(list)
        self.patterns: dict[str, Patterns] = defaultdict(Patterns)
        self.others: list[int] = []

    def add(self, number: int, matcher: Matcher, required_flags: tuple[str, ...] = ()) -> None:
        clause = matcher.clause
        if flags := clause.flags or required_flags[:1]:
            for flag in flags:
                for key in {flag.partition("=")[0], flag[:2] if is_bundle(flag) else flag}:
                    self.by_flag[key].append(number)
        elif clause.args or clause.fields:
            pattern = clause.args or next(iter(clause.fields.values()))
            self.patterns["args" if clause.args else "fields"].entries.append((pattern, number))
        elif matcher.globs:
            self.patterns["path"].entries += [(glob, number) for glob in matcher.globs]
        elif clause.adds:
            self.patterns["text"].entries.append((f"(?m){clause.adds}", number))
        elif clause.branch and not any(wild in glob for glob in clause.branch for wild in "*?["):
            for branch in (*clause.branch, EVERY_BRANCH):
                self.by_branch[branch].append(number)
        elif clause.text and not (matcher.programs or clause.does):
            self.patterns["prose" if clause.prose else "text"].entries.append((clause.text, number))
        else:
            self.others.append(number)

    def collect(self, act: Act, scene: Scene, found: set[int]) -> None:
        found.update(self.others)
        if self.by_flag and act.command:
            for flag in act.command.flags:
                found.update(self.by_flag.get(flag, ()))
        for branch in scene.branches(act) if self.by_branch else ():
            found.update(self.by_branch.get(branch, ()))
        for key, patterns in self.patterns.items():
            if key in ("args", "path"):
                found |= patterns.search(act.arguments if key == "args" else act.paths)
            else:
                found |= scene.once((patterns, id(act.text)), partial(_search, patterns, act, key))


def _search(patterns: Patterns, act: Act, key: str) -> set[int]:
    if key == "fields":
        return patterns.search(strings(act.args))
    return patterns.search([act.prose if key == "prose" else act.text])


class Index:
    def __init__(self, matchers: list[Matcher]) -> None:
        buckets: dict[tuple[str, ...], Bucket] = defaultdict(Bucket)
        for number, matcher in enumerate(matchers):
            for on in matcher.on:
                for program in matcher.programs:
                    buckets[on, program.name, *program.subcommands[:1]].add(number, matcher, program.flags)
                for deed in matcher.clause.does if not matcher.programs else ():
                    buckets[on, _DEED, deed].add(number, matcher)
                if not (matcher.programs or matcher.clause.does):
                    buckets[(on,)].add(number, matcher)
        for bucket in buckets.values():
            for patterns in bucket.patterns.values():
                patterns.compile()
        self.buckets = dict(buckets)
        self.tools = {key[0] for key in buckets}
        self.with_deeds = {key[0] for key in buckets if _DEED in key}

    def candidates(self, act: Act, scene: Scene) -> list[int]:
        found: set[int] = set()
        for on in (act.on, "*"):
            if on not in self.tools:
                continue
            keys: list[tuple[str, ...]] = [(on,)]
            if command := act.command:
                keys += [(on, command.program), *((on, command.program, sub) for sub in command.subcommands())]
            if on in self.with_deeds:
                keys += [(on, _DEED, deed) for deed in scene.deeds(act)]
            for key in keys:
                if bucket := self.buckets.get(key):
                    bucket.collect(act, scene, found)
        return sorted(found)
