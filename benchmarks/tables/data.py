"""Seeded tables to fit the models on, and to run them on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.models.reference import Array

CITIES = ["Oslo", "Lima", "São Paulo", "東京", "Ouagadougou"]
PLANS = ["free", "basic", "pro"]
# No model is fitted on these. One is empty, and others are a prefix or an extension of a known one.
UNKNOWN_CITIES = ["", "Osl", "Oslo ", "oslo", "Llanfairpwllgwyngyll"]
TEXT_LABELS = np.array(["stays", "leaves", "dégradé", "upgrades early"], dtype=object)
# Not 0, 1, 2, which would hide a label that is mistaken for its index.
INTEGER_LABELS = np.array([7, -2, 40, 3])
MISSING_SHARE = 0.1
CATEGORY_COUNTS = (6, 40)


@dataclass(frozen=True)
class Table:
    """Rows, and for each a noisy function of its features."""

    rows: Array | pd.DataFrame
    signal: Array

    def classes(self, count: int) -> Array:
        """Class indices, in equal shares."""
        return np.digitize(self.signal, np.quantile(self.signal, np.arange(1, count) / count))


def numbers(seed: int, rows: int, features: int, *, missing: bool = False) -> Table:
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, features)).astype(np.float32)
    signal = x @ (1 / np.arange(1, features + 1) ** 0.5) + x[:, 1] * x[:, 2] + np.sin(3 * x[:, 3])
    signal += random.standard_normal(rows)
    if missing:
        x[random.random(x.shape) < MISSING_SHARE] = np.nan
        # The trees then learn which way a missing value should go.
        signal += 2 * np.isnan(x[:, 0]) - 2 * np.isnan(x[:, 1])
    return Table(x, signal)


def with_categories(seed: int, rows: int, features: int, *, unknown: bool) -> Table:
    """The last columns hold category codes, as LightGBM and XGBoost take them."""
    table, random = numbers(seed, rows, features, missing=True), np.random.default_rng([seed, 1])
    x, signal = table.rows, table.signal
    for column, count in enumerate(CATEGORY_COUNTS, features - len(CATEGORY_COUNTS)):
        codes = random.integers(0, count + 2 * unknown, rows)
        x[:, column] = np.where(np.isnan(x[:, column]), np.nan, codes)
        signal = signal + 2 * np.sin(7 * codes)
    return Table(x, signal)


def customers(seed: int, rows: int, *, unknown: bool, missing: bool = False) -> Table:
    """Columns of floats, text and integers."""
    table, random = numbers(seed, rows, 4), np.random.default_rng([seed, 2])
    cities = np.array(CITIES + UNKNOWN_CITIES * unknown, dtype=object)
    city, plan = random.integers(0, len(cities), rows), random.integers(0, len(PLANS), rows)
    seats = random.integers(1, 5 + 2 * unknown, rows)
    frame = pd.DataFrame(
        {
            "age": 40 + 12 * table.rows[:, 0],
            "fare (usd)": np.exp(3 + table.rows[:, 1] / 2),
            "usage": table.rows[:, 2],
            "city": pd.Series(cities[city], dtype=object),
            "plan": pd.Series(np.array(PLANS)[plan], dtype=object),
            "seats": seats,
        }
    )
    if missing:
        frame.loc[random.random(rows) < MISSING_SHARE, "age"] = np.nan
        frame.loc[random.random(rows) < MISSING_SHARE, "plan"] = ""
    return Table(frame, table.signal + np.sin(2 * city) + plan - seats % 2)
