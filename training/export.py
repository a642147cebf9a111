"""Turns trained weights into the two files that the local judge runs on: an 8-bit ONNX model and its tokenizer."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from training.network import Network, tokenizer_json

_POSITIONS = 128


def export(folder: Path) -> None:
    torch.set_num_threads(1)
    network = Network().eval()
    network.load_state_dict(torch.load(folder / "weights.pt"))
    network.encoder.set_attn_implementation("eager")
    tables = network.encoder.embeddings
    tables.position_embeddings = torch.nn.Embedding.from_pretrained(tables.position_embeddings.weight[:_POSITIONS])
    sample = (torch.tensor([[101, 2053, 2025, 102, 2589, 102]]), torch.tensor([[0, 0, 0, 0, 1, 1]]))
    with TemporaryDirectory() as scratch:
        full = Path(scratch) / "full.onnx"
        lengths = {"ids": {1: "length"}, "sides": {1: "length"}}
        torch.onnx.export(
            network, sample, full, input_names=list(lengths), dynamic_axes=lengths, opset_version=17, dynamo=False
        )
        # With the full range, sums overflow on x86 processors without VNNI, and scores differ by machine.
        quantize_dynamic(
            full, folder / "model.onnx", ["MatMul"], weight_type=QuantType.QInt8, per_channel=True, reduce_range=True
        )
    (folder / "tokenizer.json").write_text(tokenizer_json())


if __name__ == "__main__":
    export(Path(sys.argv[1]))
