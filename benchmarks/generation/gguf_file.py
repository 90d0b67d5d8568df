"""Writes a Llama model from Hugging Face as llama.cpp's GGUF."""

from pathlib import Path
from typing import Any

import gguf
import transformers

from benchmarks.models.reference import Array

Q4_0 = gguf.GGMLQuantizationType.Q4_0


def interleave_halves(weights: Array, heads: int) -> Array:
    """llama.cpp rotates neighbouring pairs of a head, and Hugging Face its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def describe(config: Any, writer: gguf.GGUFWriter) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    # The benchmark feeds token numbers.
    writer.add_tokenizer_model("none")


def write_q4_0(name: str, folder: Path) -> None:
    """Every matrix has 4 bits, as in the builder's file. By default llama.cpp would give the head
    more, and be slower for it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    config, writer = model.config, gguf.GGUFWriter(folder / "model.gguf", "llama")
    describe(config, writer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    rotated_heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for path, parameter in model.named_parameters():
        weights, their_name = parameter.detach().numpy(), names.get_name(path, [".weight"])
        if heads := rotated_heads.get(path.split(".")[-2]):
            weights = interleave_halves(weights, heads)
        if weights.ndim == 2:
            writer.add_tensor(their_name, gguf.quantize(weights, Q4_0), raw_dtype=Q4_0)
        else:
            writer.add_tensor(their_name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
