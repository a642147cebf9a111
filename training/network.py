"""The network: a small sentence encoder with nine outputs."""

import torch
from transformers import AutoModel

BASE = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"


class Network(torch.nn.Module):
    """Gives logits for correction, lesson and failure, then one for each category."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(
            BASE, revision=REVISION, add_pooling_layer=False, attention_probs_dropout_prob=0.0
        )
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, 9)
        for frozen in (self.encoder.embeddings, self.encoder.encoder.layer[0]):
            frozen.requires_grad_(False)

    def forward(self, ids: torch.Tensor, sides: torch.Tensor) -> torch.Tensor:
        present = ids != 0
        vectors = self.encoder(input_ids=ids, token_type_ids=sides, attention_mask=present).last_hidden_state
        # Only the owner's tokens are averaged, or a long reply would drown a short message.
        owners = (present & (sides == 0)).unsqueeze(-1).float()
        return self.head((vectors * owners).sum(1) / owners.sum(1))
