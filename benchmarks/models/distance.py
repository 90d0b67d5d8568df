"""How far a model's outputs are from the expected ones, measured as its case asks."""

from collections.abc import Sequence

import numpy as np

from benchmarks.models.case import Case
from benchmarks.models.reference import Array, largest_error

# At 24 kHz, frames of 43 ms, every 11 ms.
FRAME, HOP = 1024, 256
SAMPLE_RATE, MEL_BANDS = 24_000, 40
# Anything quieter than this, relative to the loudest band of any frame, counts as silence.
SILENCE_DB = -60


def mel_filters() -> Array:
    """A triangle for each band, over the frequencies of a frame."""
    mels = np.log1p(np.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE) / 700)
    centres, spacing = np.linspace(0, mels[-1], MEL_BANDS + 2, retstep=True)
    filters: Array = np.maximum(0, 1 - abs(mels[:, None] - centres[1:-1]) / spacing)
    return filters


def mel_decibels(waveform: Array) -> Array:
    padded = np.pad(waveform.ravel().astype(np.float64), FRAME // 2)
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[::HOP]
    power = abs(np.fft.rfft(frames * np.hanning(FRAME))) ** 2 @ mel_filters()
    decibels: Array = 10 * np.log10(np.maximum(power, 1e-30))
    return decibels


def spectrogram_distance(actual: Array, expected: Array) -> float:
    """The RMS difference in dB of two log-mel spectrograms. Infinite if the lengths differ."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return float("inf")
    ours, theirs = mel_decibels(actual), mel_decibels(expected)
    silence = theirs.max() + SILENCE_DB
    return float(np.sqrt(np.mean((np.maximum(ours, silence) - np.maximum(theirs, silence)) ** 2)))


def distance(case: Case, actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest over the outputs."""
    if case.is_waveform:
        return max(spectrogram_distance(*pair) for pair in zip(actual, expected, strict=True))
    if case.channel_axis is not None:
        actual, expected = (
            [part for output in outputs for part in np.split(output, case.cuts, case.channel_axis)]
            for outputs in (actual, expected)
        )
    return largest_error(actual, expected)
