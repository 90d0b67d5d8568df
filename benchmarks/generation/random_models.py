"""Small random Hugging Face models, as the builder converts them."""

import tempfile
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models

from benchmarks.generation.families import VOCABULARY, Family
from benchmarks.generation.run_builder import build

DEFAULTS = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 224,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def save_random_model(family: Family, folder: Path) -> None:
    config = transformers.AutoConfig.for_model(family.model_type, **DEFAULTS | family.settings)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # The default weights make attention almost uniform and every bias zero, which hides mistakes.
    for weights in model.parameters():
        if weights.ndim == 1:
            weights.data += 0.2 * torch.randn_like(weights)
        else:
            weights.data.normal_(std=weights.shape[1] ** -0.5)
    model.save_pretrained(folder)
    # The builder insists on a tokenizer.
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)


def build_random(family: Family, precision: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as saved:
        save_random_model(family, Path(saved))
        build(Path(saved), precision, folder, *family.extra_options)
