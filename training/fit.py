"""Fine-tunes the network without one group of people, and without `test` in any case."""

import argparse
import random
from pathlib import Path

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, get_linear_schedule_with_warmup

from reflection_guard.judging.local.tokens import tokens
from reflection_guard.text.own_words import own_words
from training.fit_ngrams import fit_ngrams
from training.network import BASE, REVISION, Network
from training.rows import CATEGORIES, Row, groups, read_turns, real_rows, synthetic_rows

EPOCHS, BATCH, RATE = 3, 16, 1.2e-4
Example = tuple[Row, list[int], list[int]]


def share(row: Row) -> float:
    """How often a row is seen in an epoch. Ordinary turns are many, and real lessons are few."""
    if row.real:
        return {"ok": 0.36, "failure": 0.6, "once": 1.0}.get(row.kind, 2.0)
    return {"rule": 2.0, "failure": 1.0}.get(row.kind, 0.67)


def batches(examples: list[Example], chance: random.Random) -> list[list[Example]]:
    """Every epoch's batches. A batch holds rows of about one length, which saves padding."""
    offsets, found = [chance.random() for _ in examples], []
    for epoch in range(EPOCHS):
        drawn = []
        for example, offset in zip(examples, offsets, strict=True):
            rate = share(example[0])
            drawn += [example] * (int(offset + rate * (epoch + 1)) - int(offset + rate * epoch))
        drawn.sort(key=lambda example: len(example[1]) + chance.uniform(0, 8))
        cut = [drawn[start : start + BATCH] for start in range(0, len(drawn), BATCH)]
        found += chance.sample(cut, len(cut))
    return found


def loss(network: Network, batch: list[Example]) -> torch.Tensor:
    rows, *columns = zip(*batch, strict=True)
    logits = network(*(pad_sequence([torch.tensor(one) for one in column], batch_first=True) for column in columns))
    truth = [[r.kind in ("lasting", "once"), r.kind in ("lasting", "rule"), r.kind == "failure"] for r in rows]
    weights = torch.tensor([1.0, 0.7, 0.5])
    total = binary_cross_entropy_with_logits(logits[:, :3], torch.tensor(truth).float(), weights, reduction="sum")
    names = list(CATEGORIES.values())
    categories = torch.tensor([names.index(row.category) if row.category else -100 for row in rows])
    return (total + 0.6 * cross_entropy(logits[:, 3:], categories, reduction="sum")) / BATCH


def fit(rows: list[Row]) -> Network:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    encode = AutoTokenizer.from_pretrained(BASE, revision=REVISION).encode
    examples = [(row, *tokens(encode, words, row.assistant)) for row in rows if (words := own_words(row.user))]
    steps, network = batches(examples, random.Random(0)), Network().train()
    parts = [{"params": network.encoder.parameters()}, {"params": network.head.parameters(), "lr": RATE * 10}]
    optimizer = torch.optim.AdamW(parts, lr=RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(steps) // 15, len(steps))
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
    rows, folder = synthetic_rows() + real_rows([turn for part in kept for turn in part]), given.runs / given.without
    folder.mkdir(parents=True, exist_ok=True)
    fit_ngrams(rows, folder / "ngrams.json")
    torch.save(fit(rows).state_dict(), folder / "weights.pt")


if __name__ == "__main__":
    main()
