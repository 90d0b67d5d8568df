"""train.py OUT_DIR fits a pipeline on generated parcels, and converts it to parcels.onnx.

It also writes a few new rows to parcels.csv, and scikit-learn's answers for them to expected.csv.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

DAYS_TO = {"Oslo": 1, "Lima": 5, "São Paulo": 4, "東京": 3}
# The last city is one that the model has never seen.
NEW_PARCELS = [("Oslo", 0.5), ("São Paulo", 2.0), ("東京", 19.0), ("Lima", 12.0), ("Atlantis", 8.0)]


def parcels(count: int) -> tuple[pd.DataFrame, pd.Series]:
    """Parcels that go far, or are heavy, tend to be late."""
    random = np.random.default_rng(0)
    cities, kilograms = random.choice(list(DAYS_TO), count), random.uniform(0.1, 20, count)
    rows = pd.DataFrame({"city": cities, "kilograms": kilograms}).astype({"kilograms": "float32"})
    days = rows["city"].map(DAYS_TO) + kilograms / 5 + random.normal(0, 0.7, count)
    return rows, pd.cut(days, [-np.inf, 3.5, 6, np.inf], labels=["early", "on time", "late"])


def main(out: Path) -> None:
    rows, arrivals = parcels(2000)
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["city"]), (StandardScaler(), ["kilograms"])
    )
    forest = RandomForestClassifier(50, min_samples_leaf=20, random_state=0)
    pipeline = make_pipeline(columns, forest).fit(rows, arrivals.astype(str))

    out.mkdir(parents=True, exist_ok=True)
    # Each column becomes an input, of the column's type.
    (out / "parcels.onnx").write_bytes(to_onnx(pipeline, rows[:1]).SerializeToString())

    new = pd.DataFrame(NEW_PARCELS, columns=rows.columns).astype(rows.dtypes)
    new.to_csv(out / "parcels.csv", header=False, index=False)
    answers = pd.DataFrame(pipeline.predict_proba(new), index=pipeline.predict(new))
    answers.to_csv(out / "expected.csv", header=False, float_format="%.6f")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
