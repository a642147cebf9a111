"""Fits a compiled gate to examples that a person added, in the narrowest way that is plainly right."""

from typing import Any

from reflection_guard.gates.acts import Act, acts_of
from reflection_guard.gates.examples import misses, spelled_out
from reflection_guard.gates.format import Clause, load_gate
from reflection_guard.gates.paths import escape
from reflection_guard.gates.writing import dump_gate
from reflection_guard.records import Case, Proposal


def fitted_to_examples(proposal: Proposal) -> str:
    gate = load_gate(proposal.draft or proposal.previous)
    for miss in misses(gate, proposal.stop, proposal.allow, proposal.on):
        if isinstance(miss.example, Case) and _has_context(miss.example):
            continue  # keys for the call alone would hold on every branch, and whatever was asked or run
        tool, args = spelled_out(miss.example, proposal.on)
        acts = [act for act in acts_of(tool, args) if act.on == proposal.on and not (act.command and act.command.via)]
        if keys := _just(acts[0]) if len(acts) == 1 else None:
            clause = Clause.model_validate({"on": proposal.on} | keys)
            gate = gate.but(when=[*gate.when, clause]) if miss.must_stop else gate.but(unless=[*gate.unless, clause])
    return dump_gate(gate)


def _has_context(case: Case) -> bool:
    return bool(case.branch or case.asked or case.before or case.said)


def _just(act: Act) -> dict[str, Any] | None:
    """Keys for this one command or path."""
    if act.on == "shell" and act.command and act.command.program:
        words = [act.command.program, *act.command.words]
        return {"program": " ".join(words)} if all(word and " " not in word for word in words) else None
    if act.on in ("write", "read") and len(act.files) == 1 and not act.text:
        return {"path": act.files[0]} if escape(act.files[0]).replace("\\.", ".") == act.files[0] else None
    return None
