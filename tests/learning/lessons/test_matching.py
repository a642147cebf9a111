import pytest

from reflection_guard.learning.lessons.matching import SYNONYMS, lifts, relation


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("No em dashes", "Stop using em dashes", "same"),
        ("Keep answers short", "Don't be so verbose", "same"),
        ("dont use npm, we use pnpm in this repo", "Use pnpm, not npm", "same"),
        ("dont use npm we use pnpm in this repo", "Use pnpm, not npm", "same"),
        ("can you stop using emoji?", "No emojis", "same"),
        ("Never push without asking", "Before you push, check with me", "same"),
        ("Leave .env alone", "Never edit the .env file", "same"),
        ("Don't forget to run the tests", "Always run the tests", "same"),
        ("Tabs, not spaces", "Spaces, not tabs", "opposite"),
        ("The port is 80", "The port is 81", "opposite"),
        ("Use npm", "Use pnpm", "opposite"),
        ("in this repo use npm", "Use pnpm", "opposite"),
        ("Use npm in this repo", "Use pnpm in this repo", "opposite"),
        ("Never push to main", "Never push to staging", None),
        ("Never use git push -f", "Never use git push", None),
        ("Never use git add .", "Never use git add", None),
        ("Never run tests", "Never write tests", None),
        ("Don't run all the tests", "Don't run the tests", None),
        ("Don't delete files", "Don't delete folders", None),
        ("Don't delete files", "Don't delete branches", None),
        ("No emoji", "No emoji in code", None),
        ("No emoji", "No emoji. Always cc Dana.", None),
        ("No emoji", "No emoji. Be brief.", None),
        ("Use pnpm", "Use pnpm. Never push.", None),
        ("Convert tabs to spaces", "Convert spaces to tabs", None),
        ("Use tabs over spaces", "Use spaces over tabs", None),
        ("Dana manages Leo", "Leo manages Dana", None),
        ("Use day month order", "Use month day order", None),
        ("Never commit scripts", "Never commit", None),
        ("Sign with my name", "Sign with your name", None),
        ("Keep files short", "Keep replies short", None),
        ("Reply in English", "Write code in English", None),
        ("Write tests", "Write tests first", None),
        ("Never use -f", "Never use -F", None),
        ("Copy to staging", "Copy from staging", None),
        ("Tabs in Go, spaces in Python", "Spaces in Go, tabs in Python", None),
        ("Keep commits short", "Keep commit messages short", None),
        ("You never run the tests", "Never run the tests", None),
        ("Stop the server", "Never use the server", None),
        ("Use npm in docs", "Use pnpm", None),
        ("Don't use npm", "Use pnpm", None),
        ("Never use `any`", "Never use `with`", None),
    ],
)
def test_how_lessons_relate(first, second, expected):
    assert relation(first, second) == relation(second, first) == expected


@pytest.mark.parametrize(
    ("withdrawal", "lesson", "expected"),
    [
        ("use em dashes", "No em dashes", True),
        ("ask before pushing", "Never push without asking", True),
        ("use npm", "Use pnpm, not npm", True),
        ("use emoji", "No emoji in commit messages", False),
    ],
)
def test_a_withdrawal_lifts_only_the_rule_that_it_names(withdrawal, lesson, expected):
    assert lifts(withdrawal, lesson) == expected


def test_no_synonym_leads_to_another():
    assert not [heading for heading in SYNONYMS.values() if SYNONYMS.get(tuple(heading), heading) != heading]
