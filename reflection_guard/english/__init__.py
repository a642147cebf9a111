"""This package reads rules in plain English, and compiles them into gates.

`reader` turns a sentence into typed rules by the patterns in `shapes`. `messages` applies it to an owner's message,
and `rule_files` to a line of a file. `compiler` finds what a rule's words name, and drafts its gate.
"""
