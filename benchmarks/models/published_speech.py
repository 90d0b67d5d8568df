"""The published check's models that hear or speak."""

import json
from pathlib import Path

import huggingface_hub  # type: ignore[import-not-found]
import numpy as np
import torch
import transformers

from benchmarks.models import merged_decoder, torch_case
from benchmarks.models.case import Case
from benchmarks.models.kokoro_cases import at_steady_speeds, give_phases, waveform_case
from benchmarks.models.published_files import download
from benchmarks.models.reference import Tensors, record
from benchmarks.models.wrappers import Selected, WhisperDecoder

WHISPER = "openai/whisper-tiny"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PIPER, PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "Hello" and "The ferry leaves".
PHONEMES = ["həlˈoʊ.", "ðə fˈɛɹi lˈivz."]  # noqa: RUF001


def whisper_audio() -> Tensors:
    seconds = np.arange(5 * 16000) / 16000
    chirp = np.sin(2 * np.pi * (200 + 150 * seconds) * seconds) * np.sin(5 * seconds) ** 2
    extract = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    return dict(extract(chirp, sampling_rate=16000, return_tensors="np"))


def whisper_tiny(folder: Path) -> None:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    audio = whisper_audio()
    encoder = Selected(model.model.encoder, list(audio), ["last_hidden_state"])
    torch_case.write_model(encoder, audio, folder / "encoder", dynamo=True)
    torch_case.record(encoder, [audio], folder / "encoder").save(folder / "encoder")

    [encoded] = torch_case.torch_outputs(encoder, audio)
    start = torch.tensor([[model.config.decoder_start_token_id]])
    tokens = torch.cat([start, torch.randint(0, 5000, (1, 18))], 1).numpy()
    data_sets = [{"input_ids": tokens[:, :length], "encoded": encoded} for length in (19, 4, 1)]
    decoder, shapes = WhisperDecoder(model), ({1: "length"}, None)
    torch_case.write_model(
        decoder, data_sets[0], folder / "decoder", dynamo=True, dynamic_shapes=shapes
    )
    torch_case.record(decoder, data_sets, folder / "decoder").save(folder / "decoder")


def whisper_tiny_merged(folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(WHISPER)
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    prompt = {
        "input_ids": np.array([tokenizer.convert_tokens_to_ids(start)]),
        "encoder_hidden_states": merged_decoder.export(
            WHISPER, "automatic-speech-recognition", whisper_audio(), folder / "optimum"
        ),
    }
    download("Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx", folder / "xenova")
    for variant in ("optimum", "xenova"):
        merged_decoder.record(folder / variant, prompt, tokenizer.decode)


def kokoro(folder: Path) -> None:
    tokenizer = Path(huggingface_hub.hf_hub_download(KOKORO, "tokenizer.json"))
    ids = json.loads(tokenizer.read_text())["model"]["vocab"]
    # Most random styles make the model shriek. This one gives the loudness of speech.
    style = np.random.default_rng(28).normal(0, 0.15, (1, 256)).astype(np.float32)
    data_sets = [
        {
            "input_ids": np.array([[ids[phoneme] for phoneme in f"${phonemes}$"]]),
            "style": style,
            "speed": np.ones(1, np.float32),
        }
        for phonemes in PHONEMES
    ]
    for variant, file in {"fp32": "model.onnx", "quantized": "model_quantized.onnx"}.items():
        download(KOKORO, f"onnx/{file}", folder / variant)
        steady = at_steady_speeds(folder / variant / "model.onnx", data_sets)
        record(folder / variant, steady)
        waveform_case(folder / variant / "model.onnx", steady).save(folder / variant)
    give_phases(folder / "fp32/model.onnx", data_sets, folder / "fp32_given_phases")


def piper(folder: Path) -> None:
    config = Path(huggingface_hub.hf_hub_download(PIPER, f"{PIPER_VOICE}.json"))
    ids = json.loads(config.read_text())["phoneme_id_map"]

    def inputs(phonemes: str) -> Tensors:
        padded = [ids[symbol][0] for symbol in "_".join(f"^{phonemes}$")]
        return {
            "input": np.array([padded]),
            "input_lengths": np.array([len(padded)]),
            # Of the sound's noise, the durations, and the durations' noise.
            "scales": np.array([0, 1, 0], np.float32),
        }

    download(PIPER, PIPER_VOICE, folder / "ljspeech")
    record(folder / "ljspeech", [inputs(phonemes) for phonemes in PHONEMES])
    Case().save(folder / "ljspeech")


RECIPES = [whisper_tiny, whisper_tiny_merged, kokoro, piper]
