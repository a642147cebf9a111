"""Fine-tunes the network without one group of people, and without `test` in any case."""

import argparse
import random
from pathlib import Path
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import get_linear_schedule_with_warmup

from reflection_guard.learning.judges.local import tokens
from reflection_guard.text.own_words import own_words
from training.fit_ngrams import fit_ngrams
from training.network import Network, tokenizer_json
from training.rows import CATEGORIES, Row, groups, read_turns, real_rows, synthetic_rows, unscored

EPOCHS, BATCH, RATE = 3, 16, 1.2e-4


class Example(NamedTuple):
    row: Row
    ids: torch.Tensor
    sides: torch.Tensor
    vectors: torch.Tensor  # from the layers that are not trained


def share(row: Row, epoch: int) -> float:
    """How often a row is seen in an epoch. Synthetic rows teach the task, and real ones have the last word."""
    if row.real:
        return {"ok": 0.7, "failure": 0.4, "once": 1.0}.get(row.kind, 2.0)
    return (0.35 if epoch else 1.0) * (2 if row.kind == "rule" else 1)


def weight(row: Row) -> float:
    """Its part in the loss for corrections. A real failure or rule is not scored either way."""
    return {"failure": 0.0, "rule": 0.0, "ok": 1.0}.get(row.kind, 1.5) if row.real else 0.6


def batches(examples: list[Example], chance: random.Random) -> list[list[Example]]:
    """Every epoch's batches. A batch holds rows of about one length, which saves padding."""
    owed, found = [chance.random() for _ in examples], []
    for epoch in range(EPOCHS):
        drawn = []
        for at, example in enumerate(examples):
            times, owed[at] = divmod(owed[at] + share(example.row, epoch), 1)
            drawn += [example] * int(times)
        drawn.sort(key=lambda example: len(example.ids) + chance.uniform(0, 8))
        cut = [drawn[start : start + BATCH] for start in range(0, len(drawn), BATCH)]
        found += chance.sample(cut, len(cut))
    return found


def loss(network: Network, batch: list[Example]) -> torch.Tensor:
    rows, *columns = zip(*batch, strict=True)
    logits = network.upper(*(pad_sequence(list(column), batch_first=True) for column in columns))
    truth = [[r.kind in ("lasting", "once"), r.kind in ("lasting", "rule"), r.kind == "failure"] for r in rows]
    weights = torch.tensor([[weight(row), 0.5, 0.5] for row in rows])
    total = binary_cross_entropy_with_logits(logits[:, :3], torch.tensor(truth).float(), weights, reduction="sum")
    names = list(CATEGORIES.values())
    categories = torch.tensor([names.index(row.category) if row.category else -100 for row in rows])
    return (total + 0.5 * cross_entropy(logits[:, 3:], categories, reduction="sum")) / BATCH


@torch.no_grad()
def examples_of(rows: list[Row], network: Network) -> list[Example]:
    tokenizer, found = Tokenizer.from_str(tokenizer_json()), []
    for row in rows:
        if words := own_words(row.user):
            ids, sides = map(torch.tensor, tokens(lambda text: tokenizer.encode(text).ids, words, row.assistant))
            found.append(Example(row, ids, sides, network.lower(ids[None], sides[None])[0]))
    return found


def fit(rows: list[Row]) -> Network:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = Network().eval()
    steps = batches(examples_of(rows, network), random.Random(0))
    parts = [{"params": network.encoder.parameters()}, {"params": network.head.parameters(), "lr": RATE * 10}]
    optimizer = torch.optim.AdamW(parts, lr=RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(steps) // 12, len(steps))
    network.train()
    for step, batch in enumerate(steps):
        loss(network, batch).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % 25 == 0:
            print(f"step {step} of {len(steps)}", flush=True)
    return network.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled real turns, as JSON Lines")
    parser.add_argument("without", choices=["first", "second", "test"], help="the group to leave out")
    parser.add_argument("runs", type=Path, help="where to save the weights, in a folder named after the group")
    given = parser.parse_args()
    kept = [part for name, part in groups(read_turns(given.data)).items() if name not in (given.without, "test")]
    if (more := given.data.with_name("real-exchanges.jsonl")).exists():
        kept.append(read_turns(more))
    rows = unscored(synthetic_rows() + real_rows([turn for part in kept for turn in part]))
    folder = given.runs / given.without
    folder.mkdir(parents=True, exist_ok=True)
    fit_ngrams(rows, folder / "ngrams.json")
    torch.save(fit(rows).state_dict(), folder / "weights.pt")


if __name__ == "__main__":
    main()
