"""The published check's models of text."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import huggingface_hub  # type: ignore[import-not-found]
import numpy as np
import onnx
import transformers
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.optimizer import optimize_model

from benchmarks.models import merged_decoder, torch_case
from benchmarks.models.case import Case
from benchmarks.models.generation import generate, next_token
from benchmarks.models.published_files import HERE, download, require_operators, run_exporter
from benchmarks.models.reference import Tensors, record
from benchmarks.models.tolerance import fp16_case, spread_case
from benchmarks.models.wrappers import CachedStep

MINILM = "Xenova/all-MiniLM-L6-v2"
# Batch and length: extents of 1, and extents that no vector width or tile divides.
MINILM_SIZES = [(1, 128), (1, 1), (3, 1), (1, 2), (1, 3), (1, 7), (2, 33), (5, 19)]
SENTENCES = [
    "A compiler turns the whole network into one shared library. " * 12,
    "The ferry leaves at noon, unless the fog is still over the harbour.",
    "How long should bread dough rest?",
    "Nobody had tuned the piano since the flood.",
    "Rain.",
]
PROMPT = "The best way to learn a language is"


def minilm_data_sets() -> list[Tensors]:
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=huggingface_hub.hf_hub_download(MINILM, "tokenizer.json"), pad_token="[PAD]"
    )
    tokens = tokenizer(SENTENCES, padding=True, return_token_type_ids=True, return_tensors="np")
    return [
        {name: x[:rows, :length] for name, x in tokens.items()} for rows, length in MINILM_SIZES
    ]


def minilm(folder: Path) -> None:
    data_sets = minilm_data_sets()
    download(MINILM, "onnx/model.onnx", folder / "fp32")
    record(folder / "fp32", data_sets)
    Case().save(folder / "fp32")

    for variant in ("quantized", "int8", "uint8", "fp16"):
        name, file = f"model_{variant}.onnx", folder / variant / "model.onnx"
        try:
            download(MINILM, f"onnx/{name}", file.parent)
        except (OSError, huggingface_hub.errors.EntryNotFoundError):
            Case("nothing", note=f"Cannot download {name}").save(file.parent)
            continue
        record(file.parent, data_sets)
        case = fp16_case(file) if variant == "fp16" else spread_case(file, data_sets)
        case.save(file.parent)

    # Checks float16 even where the published file is out of reach.
    file = folder / "fp16_converted/model.onnx"
    file.parent.mkdir()
    model = onnx.load(folder / "fp32/model.onnx")
    onnx.save(convert_float_to_float16(model, keep_io_types=True), file)
    record(file.parent, data_sets)
    fp16_case(file).save(file.parent)


def minilm_optimized(folder: Path) -> None:
    file = folder / "fp32/model.onnx"
    download(MINILM, "onnx/model.onnx", file.parent)
    optimize_model(str(file), "bert", num_heads=12, hidden_size=384).save_model_to_file(str(file))
    fused = {"Attention", "BiasGelu", "EmbedLayerNormalization", "SkipLayerNormalization"}
    require_operators(file, fused, unwanted={"Erf", "Softmax"})
    record(file.parent, minilm_data_sets())
    Case().save(file.parent)


def distilgpt2(folder: Path) -> None:
    name, folder = "distilbert/distilgpt2", folder / "cached"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = CachedStep(transformers.AutoModelForCausalLM.from_pretrained(name)).eval()
    config = model.model.config
    cache = [f"{kind}_{layer}" for layer in range(config.n_layer) for kind in ("keys", "values")]

    def inputs(past: int) -> Tensors:
        shape = (1, config.n_head, past, config.n_embd // config.n_head)
        tokens = {"input_ids": np.array([tokenizer.encode(PROMPT)])}
        return tokens | {f"past_{tensor}": np.zeros(shape, np.float32) for tensor in cache}

    # The exporter would fix a dimension whose example extent is 0 or 1.
    torch_case.write_model(
        model,
        inputs(past=3),
        folder,
        dynamo=True,
        output_names=["logits", *(f"present_{tensor}" for tensor in cache)],
        dynamic_shapes=({1: "length"}, tuple({2: "past"} for _ in cache)),
    )
    steps = list(generate(partial(torch_case.torch_outputs, model), inputs(past=0), 12))
    case = torch_case.record(model, [step_inputs for step_inputs, _ in steps], folder)
    text = tokenizer.decode([next_token(outputs).item() for _, outputs in steps])
    replace(case, expect="generate", note=case.note or repr(PROMPT + text)).save(folder)


def flan_t5_small_merged(folder: Path) -> None:
    name, folder = "google/flan-t5-small", folder / "optimum"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    question = dict(tokenizer(f"Translate to German: {SENTENCES[1]}", return_tensors="np"))
    prompt = {
        "input_ids": np.array([[tokenizer.pad_token_id]]),
        "encoder_hidden_states": merged_decoder.export(
            name, "text2text-generation", question, folder
        ),
        "encoder_attention_mask": question["attention_mask"],
    }
    merged_decoder.record(folder, prompt, tokenizer.decode)


def embedding_bag(folder: Path) -> None:
    run_exporter(HERE / "export_embedding_bag.py", folder)


RECIPES = [minilm, minilm_optimized, distilgpt2, flan_t5_small_merged, embedding_bag]
