"""What sets each family's small random model apart."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Family:
    model_type: str
    # For Hugging Face's config.
    settings: dict[str, Any] = field(default_factory=dict)
    # For the builder.
    extra_options: tuple[str, ...] = ()


VOCABULARY = 512
# The window is shorter than the prompt that the check feeds.
WINDOWED = {"head_dim": 256, "sliding_window": 8}
# The caps are low enough that random scores reach them.
GEMMA2 = WINDOWED | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}
# Its sixth layer is the first without a window.
GEMMA3 = WINDOWED | {"num_hidden_layers": 6}
# By default, a layer with a window has a cache of fixed capacity, from which it evicts.
FULL_CACHE = ("windowed_kv_cache=false",)

FAMILIES = {
    "llama": Family("llama", {"tie_word_embeddings": True}),
    "qwen2": Family("qwen2"),
    "qwen3": Family("qwen3", {"head_dim": 64}),
    "gemma": Family("gemma", {"head_dim": 256, "num_key_value_heads": 1}),
    "gemma2": Family("gemma2", GEMMA2),
    "gemma2_full_cache": Family("gemma2", GEMMA2, FULL_CACHE),
    "gemma3": Family("gemma3_text", GEMMA3),
    "gemma3_full_cache": Family("gemma3_text", GEMMA3, FULL_CACHE),
    "phi2": Family(
        "phi", {"hidden_size": 320, "num_key_value_heads": 4, "partial_rotary_factor": 0.4}
    ),
    "phi3": Family("phi3", {"hidden_size": 384, "original_max_position_embeddings": 256}),
    "mistral": Family("mistral", {"head_dim": 128}),
}
