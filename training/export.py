"""Turns trained weights into the two files that the local judge runs on: an 8-bit ONNX model and its tokenizer."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic

from training.network import BASE, REVISION, Network


def export(folder: Path) -> None:
    network = Network().eval()
    network.load_state_dict(torch.load(folder / "weights.pt"))
    network.encoder.set_attn_implementation("eager")
    sample = (torch.tensor([[101, 2053, 2025, 102, 2589, 102]]), torch.tensor([[0, 0, 0, 0, 1, 1]]))
    with TemporaryDirectory() as scratch:
        full = Path(scratch) / "full.onnx"
        lengths = {"ids": {1: "length"}, "sides": {1: "length"}}
        torch.onnx.export(
            network, sample, full, input_names=list(lengths), dynamic_axes=lengths, opset_version=17, dynamo=False
        )
        # With the full range, sums overflow on x86 processors without VNNI, and scores differ by machine.
        quantize_dynamic(full, folder / "model.onnx", weight_type=QuantType.QInt8, per_channel=True, reduce_range=True)
    tokenizer = Path(hf_hub_download(BASE, "tokenizer.json", revision=REVISION))
    (folder / "tokenizer.json").write_bytes(tokenizer.read_bytes())


if __name__ == "__main__":
    export(Path(sys.argv[1]))
