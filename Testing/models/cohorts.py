"""Synthetic feature tables."""

import numpy as np
import pandas as pd

LABEL = {"label": "label", "features": ["f*"]}
SURVIVAL = {"time": "days", "event": "died", "features": ["f*"]}


def cohort(patients=40, features=6, *, effect=1.5, rows=1, seed=0, follow_up=False):
    """A table of unknown origin in which `f0` is higher by `effect` SDs for label 1, and all else is noise.

    Each patient has `rows` near-identical rows. With `follow_up`, `days` and `died` stand in place of `label`.
    """
    random = np.random.default_rng(seed)
    label = np.arange(patients) % 2
    values = random.normal(size=(patients, features))
    values[:, 0] += effect * label
    outcome = {"label": label}
    if follow_up:
        death, end = random.exponential(900 * np.exp(-effect * values[:, 0])), random.uniform(100, 2500, patients)
        outcome = {"days": np.minimum(death, end).round(), "died": (death <= end).astype(int)}
    outcome["volume"] = random.lognormal(8, 1, patients)
    about = pd.DataFrame({"patient": [f"P{number:04}" for number in range(patients)], **outcome})
    values = values.repeat(rows, axis=0) + random.normal(0, 0.01, (patients * rows, features))
    about = about.loc[about.index.repeat(rows)].reset_index(drop=True)
    return pd.concat([about, pd.DataFrame(values).add_prefix("f")], axis=1)


def own_table(cases=24, seed=0):
    """As `batch` writes it: three regions of each lesion, with the effect in `cm_joint_entr` of `outer` alone."""
    random, rows = np.random.default_rng(seed), []
    for number in range(cases):
        label = number % 2
        for region in ("whole", "outer", "inner"):
            rows.append(
                {
                    "case": f"C{number:02}",
                    "patient": f"P{number:02}",
                    "lesion": "lesion-1",
                    "region": region,
                    "status": "ok",
                    "volume_mm3": random.lognormal(8, 1),
                    "kernel": "B60f",
                    "slice_thickness_mm": 2.5,
                    "settings_id": "s0123",
                    "table_version": 1,
                    "not_features": "suspicious | malignancy | hu_rated | age | sex",
                    "suspicious": label,
                    "malignancy": 1 + 3 * label + number % 4 // 2,
                    "hu_rated": label + number / 1000,
                    "age": 50 + number * 7 % 30,
                    "sex": "FM"[number % 3 == 0],
                    "cm_joint_entr": random.normal(8 + 1.5 * label * (region == "outer")),
                    "stat_mean": random.normal(-300, 80),
                }
            )
    return pd.DataFrame(rows)
