"""The sentence encoder, on one thread."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reflection_guard.errors import GuardError
from reflection_guard.judging.local.download import MODEL, TOKENIZER, model_in

Vector = NDArray[np.float32]


class Encoder:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.log_severity_level = 3
        try:
            tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(model_in(folder), options, ["CPUExecutionProvider"])
        except Exception as error:  # neither library has an error class of its own
            raise GuardError(f"{folder} must hold the encoder's {TOKENIZER} and {MODEL}: {error}") from error

    def tokens(self, text: str, limit: int = 96) -> Vector:
        """A vector for each token, of the first `limit`."""
        ids = self._tokenizer.encode(text[: limit * 10]).ids
        batch = np.array([ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]]], dtype=np.int64)
        inputs = {"input_ids": batch, "attention_mask": np.ones_like(batch), "token_type_ids": np.zeros_like(batch)}
        vectors: Vector = self._session.run(None, inputs)[0][0]
        return vectors

    def encode(self, text: str, limit: int = 96) -> Vector:
        return unit(self.tokens(text, limit).mean(axis=0))


def unit(vector: Vector) -> Vector:
    scaled: Vector = vector / max(float(np.linalg.norm(vector)), 1e-9)
    return scaled
