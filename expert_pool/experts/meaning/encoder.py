"""A sentence encoder, exported as ONNX, from the Hugging Face hub or a folder. An optional extra."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from expert_pool.errors import EncoderError
from expert_pool.features.featurizer import Features
from expert_pool.features.limits import Text

_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")  # The quickest first.
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"
_MOST_TOKENS = 128
_MOST_CHARACTERS = 1000
_TEXTS_REMEMBERED = 8192  # A retrain scores its held-out documents after it has fitted them.


class _Pooling(msgspec.Struct):
    pooling_mode_cls_token: bool = False


class Encoder:
    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
            import tokenizers
        except ImportError as error:
            raise EncoderError(
                f"the encoder {name} needs {error.name}: pip install 'expert-pool[encoder]'"
            ) from None
        folder = Path(name) if Path(name).is_dir() else _from_hub(name)
        if not (folder and (network := _network_in(folder))):
            raise EncoderError(
                f"the encoder {name} cannot be found. It must be a folder, or a model on the Hugging Face hub"
                " that this machine can reach, with tokenizer.json and onnx/model.onnx"
            )
        options, pooling = onnxruntime.SessionOptions(), folder / _POOLING
        options.intra_op_num_threads = 1  # As the rest of a worker, which scales by processes.
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(folder / _TOKENIZER))
            tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
            self._takes_first = bool(
                pooling.exists()
                and msgspec.json.decode(pooling.read_bytes(), type=_Pooling).pooling_mode_cls_token
            )
            self.dimensions = len(self._run("a trial"))
        except Exception as error:  # Neither library has a base class for its errors.
            raise EncoderError(f"the encoder {name} cannot be used: {error}") from error
        self.fingerprint = xxh3_64_hexdigest(network.read_bytes())
        self.encode_text = lru_cache(_TEXTS_REMEMBERED)(self._run)

    @staticmethod
    def suits(documents: Sequence[Text]) -> bool:
        """Whoever chose it knew their language."""
        return True

    def encode(self, features: Features) -> NDArray[np.float32]:
        texts = (f"{one.title} {one.text[:_MOST_CHARACTERS]}".strip() for one in features.documents)
        return np.array([self.encode_text(text.encode(errors="replace").decode()) for text in texts])

    def _run(self, text: str) -> NDArray[np.float32]:
        """One text at a time, as padding would make a vector depend on the rest of its batch."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        wanted = {one.name: inputs[one.name] for one in self._session.get_inputs()}
        by_token = np.atleast_2d(self._session.run(None, wanted)[0][0])
        return (by_token[0] if self._takes_first else by_token.mean(0)).astype(np.float32)


def _network_in(folder: Path) -> Path | None:
    return next((folder / file for file in _NETWORKS if (folder / file).is_file()), None)


def _from_hub(name: str) -> Path | None:
    """The hub is asked only if this machine has no copy."""
    from huggingface_hub import hf_hub_download

    def fetch(file: str, local_files_only: bool) -> Path | None:
        try:
            return Path(hf_hub_download(name, file, local_files_only=local_files_only))
        except (OSError, ValueError):
            return None

    if (tokenizer := fetch(_TOKENIZER, True)) and _network_in(tokenizer.parent):
        return tokenizer.parent
    if not (tokenizer := fetch(_TOKENIZER, False)):
        return None
    fetch(_POOLING, False)
    return tokenizer.parent if any(fetch(file, False) for file in _NETWORKS) else None
