"""kaggle-network as someone would write it with pandas, the fastest peer (JAX) and matplotlib.

It writes what `nnclass fit` does, less the intervals and the report: predictions, scores and the
same six figures at the same resolution.
"""

import json
import sys
from pathlib import Path

import matplotlib
import mpltern  # noqa: F401
import numpy as np
import pandas as pd

from benchmarks.descent_peers import jax_descent

matplotlib.use("Agg")
import matplotlib.pyplot as plt

table_path, ids_path, out = map(Path, sys.argv[1:])
table = pd.read_csv(table_path)
logged = "Bilirubin Cholesterol Albumin Copper SGOT Alk_Phos Tryglicerides Platelets Prothrombin"
ones = dict.fromkeys(["Ascites", "Hepatomegaly", "Spiders", "Edema"], "Y")
ones |= {"Sex": "M", "Drug": "D-penicillamine"}
columns = [table[["N_Days", "Age"]] / 365.25, np.log10(table[logged.split()])]
columns += [table[name] == one for name, one in ones.items()]
x = np.column_stack(columns + [table["Stage"] == stage for stage in (1, 2, 3)]).astype(float)
y = table["Status"].map({"C": 0, "CL": 1, "D": 2}).to_numpy()
train = table["id"].isin(np.loadtxt(ids_path)).to_numpy()
low, high = np.quantile(x[train], [0.05, 0.95], axis=0)
x = ((x - (low + high) / 2) / np.where(high > low, high - low, 1)).astype(np.float32)


def predict(w1, b1, w2, b2):
    scores = np.exp(w2 @ (1 / (1 + np.exp(-w1 @ x.T - b1[:, None]))) + b2[:, None])
    return (scores / scores.sum(axis=0)).T


random = np.random.default_rng(1)
weights = [random.uniform(-1, 1, shape).astype(np.float32) for shape in ((8, 20), 8, (3, 8), 3)]
descend = jax_descent(x[train], y[train], weights, 0.1)
curve = []
for _ in range(100):
    weights[:] = descend(300)
    p = predict(*weights)
    losses = -np.log(p[np.arange(len(y)), y])
    curve.append([float(losses[train].mean()), float(losses[~train].mean())])
(out / "metrics.json").write_text(json.dumps(curve[-1]))
pd.DataFrame(p).assign(id=table["id"], train=train, actual=y).to_csv(out / "predictions.csv")


def save(figure, name):
    figure.savefig(out / f"{name}.png", dpi=200)


figure, axes = plt.subplots(figsize=(5.6, 4.1))
axes.plot(curve)
save(figure, "loss")
figure, grid = plt.subplots(1, 2, figsize=(7.3, 3.3))
for axes, rows in zip(grid, (train, ~train), strict=True):
    counts = np.bincount(3 * y[rows] + p[rows].argmax(axis=1), minlength=9).reshape(3, 3)
    axes.imshow(counts)
    for (true, assigned), count in np.ndenumerate(counts):
        axes.text(assigned, true, count)
save(figure, "confusion")
p = p[~train]
y = y[~train]
figure, axes = plt.subplots(figsize=(5.7, 5.7), subplot_kw={"projection": "ternary"})
axes.scatter(*p.T[[2, 0, 1]], c=y, s=4)
save(figure, "ternary")
roc, roc_axes = plt.subplots(figsize=(4.8, 5))
calibration, calibration_grid = plt.subplots(1, 3, figsize=(8.7, 3.1))
benefit, benefit_grid = plt.subplots(1, 3, figsize=(8.7, 3.4))
for label in range(3):
    order = np.argsort(-p[:, label])
    ranked = p[order, label]
    hits = y[order] == label
    roc_axes.plot((~hits).cumsum() / (~hits).sum(), hits.cumsum() / hits.sum())
    calibration_grid[label].plot(
        *([part.mean() for part in np.array_split(v, 10)] for v in (ranked, hits)), "o-"
    )
    benefit_grid[label].plot(
        ranked, (hits.cumsum() - (~hits).cumsum() * ranked / (1 - ranked)) / len(y)
    )
for figure, name in (roc, "roc"), (calibration, "calibration"), (benefit, "decision_curve"):
    save(figure, name)
