"""The network: the first ten layers of a small sentence encoder, with nine outputs."""

import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel

BASE = "intfloat/e5-small-v2"
REVISION = "ffb93f3bd4047442299a41ebb6fa998a38507c52"
# Two more layers, or the rarest words, would not fit in 25 MB. A rare word is read in pieces instead.
LAYERS, WORDS = 10, 26000
FROZEN = 3


def tokenizer_json() -> str:
    whole = json.loads(Path(hf_hub_download(BASE, "tokenizer.json", revision=REVISION)).read_bytes())
    whole["model"]["vocab"] = {word: number for word, number in whole["model"]["vocab"].items() if number < WORDS}
    return json.dumps(whole | {"padding": None, "truncation": None}, separators=(",", ":"))


class FourBitWords(torch.nn.Module):
    """Word vectors with two numbers in each byte, and a scale for each word."""

    def __init__(self, vectors: torch.Tensor) -> None:
        super().__init__()
        self.mean = vectors.mean(0)
        centred = vectors - self.mean
        # Sixteen even steps lose least of a bell curve when each is a third of its deviation.
        self.step = centred.std(1, keepdim=True) * 0.34
        high, low = (centred / self.step + 7.5).round().clamp(0, 15).chunk(2, dim=1)
        self.packed = (high * 16 + low).to(torch.uint8)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        packed = self.packed[ids].float()
        high = (packed / 16).floor()
        return (torch.cat([high, packed - high * 16], -1) - 7.5) * self.step[ids] + self.mean


class Network(torch.nn.Module):
    """Gives logits for correction, lesson and failure, then one for each category."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(
            BASE, revision=REVISION, add_pooling_layer=False, attention_probs_dropout_prob=0.0, num_hidden_layers=LAYERS
        )
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, 9)
        for frozen in (self.encoder.embeddings, self.encoder.encoder.layer[:FROZEN]):
            frozen.requires_grad_(False)
        # Rounded before training, so that the layers above learn to read what ships.
        tables = self.encoder.embeddings
        tables.word_embeddings = FourBitWords(tables.word_embeddings.weight[:WORDS])

    def forward(self, ids: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
        return self.upper(ids, sides, self.lower(ids, sides))

    def lower(self, ids: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
        """The part that is not trained, and so is computed once for each row."""
        vectors = self.encoder.embeddings(input_ids=ids, token_type_ids=sides)
        return _through(self.encoder.encoder.layer[:FROZEN], vectors, ids)

    def upper(self, ids: torch.Tensor, sides: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
        vectors = _through(self.encoder.encoder.layer[FROZEN:], vectors, ids)
        # Only the owner's tokens are averaged, or a long reply would drown a short message.
        owners = ((ids != 0) & (sides == 0)).unsqueeze(-1).float()
        return self.head((vectors * owners).sum(1) / owners.sum(1))


def _through(layers: torch.nn.ModuleList, vectors: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    padding = (ids == 0)[:, None, None, :].float() * -1e4
    for layer in layers:
        vectors = layer(vectors, padding)
    return vectors
