"""Every pattern for English in the package, held to its own examples."""

import pkgutil
from importlib import import_module

import reflection_guard
from reflection_guard.shipped_files import PACKAGE
from reflection_guard.text.sentences import PHRASES

for module in pkgutil.walk_packages(reflection_guard.__path__, "reflection_guard."):
    source = PACKAGE.parent / module.name.replace(".", "/")
    if "Phrase(" in (source / "__init__.py" if module.ispkg else source.with_suffix(".py")).read_text("utf-8"):
        import_module(module.name)


def test_each_phrase_finds_its_examples_and_not_its_counterexamples():
    assert [phrase.name for phrase in PHRASES if not (phrase.examples and phrase.counterexamples)] == []
    assert [(phrase.name, text) for phrase in PHRASES for text in phrase.examples if not phrase.find(text)] == []
    assert [(phrase.name, text) for phrase in PHRASES for text in phrase.counterexamples if phrase.find(text)] == []


def test_no_two_phrases_share_a_name():
    names = [phrase.name for phrase in PHRASES]
    assert names and sorted(set(names)) == sorted(names)
