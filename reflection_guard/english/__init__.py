"""The reader of rules in plain English, and the compiler that makes gates of them.

`reader` turns a sentence into typed rules by the patterns in `shapes`. `messages` applies it to an owner's message,
and `rule_files` to a line of a file. `compiler` finds what a rule's words name, and drafts its gate.
"""
