"""pictologics' side of batch_peer.py, run in its own environment: a cases table in, a table of features out."""

import json
import sys
from pathlib import Path

import pandas as pd
from pictologics import RadiomicsPipeline, load_image

folder = Path(sys.argv[1])
configs = json.loads((folder / "configs.json").read_text())
pipeline = RadiomicsPipeline(load_standard=False)
for name, steps in configs.items():
    pipeline.add_config(name, steps)
cases = pd.read_csv(folder / "cases.csv")
if "segment" in cases:  # Its batch can't choose a structure of an RTSTRUCT.
    from pictologics.loaders.rtstruct_loader import load_rtstruct

    rows = []
    for case in cases.itertuples():
        ct = load_image(case.ct)
        results = pipeline.run(ct, load_rtstruct(case.mask, ct, [case.segment]), config_names=list(configs))
        rows.append({f"{config}__{name}": value for config, found in results.items() for name, value in found.items()})
    table = pd.DataFrame(rows)
else:
    given = cases.rename(columns={"case": "subject_id", "ct": "image"})[["subject_id", "image", "mask"]]
    table = pipeline.run_batch(given, folder / "run", list(configs), show_progress=False)
table.to_csv(folder / "features.csv", index=False)
