"""Which features agree when a lesion is scanned or outlined again. Nothing here assumes that it lies in a lung."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from lungtexture.cohort.training import STABLE_ICC
from lungtexture.features import PER_VOLUME, SLICE_RULES, feature_names
from lungtexture.filters import response_names
from lungtexture.models import agreement
from lungtexture.report.study import Findings, Picture, Row, Sections, Table
from lungtexture.report.study_figures import density_figure, histogram_figure, scatter_figure
from lungtexture.studies.repeats import Repeats, measure_repeats
from lungtexture.studies.run import Run

TITLE = "Reproducibility of features"
PAPER = "“Reproducibility with repeat CT in radiomics study for rectal cancer”"
DEFAULTS = {"pairs": None, "perturb_mm": 1.0}

TIERS = (0.5, STABLE_ICC)
FOLLOWS_VOLUME = 0.8
"""A feature follows volume if their Spearman correlation is at least this in size."""
SCALINGS = ("plain", "per volume")
GEOMETRY = ("volume, mm³", "area, mm²", "volume / area, mm")


def conduct(run: Run) -> Findings:
    repeats = measure_repeats(run)
    names, regions = feature_names(run.settings.features), run.settings.shells.names
    kinds = _kinds(names, response_names(run.settings.features.filters))
    rows = [
        {"feature": name, "region": region, **figures, **kind}
        for place, region in enumerate(regions)
        for name, kind, figures in zip(
            names, kinds, _agreement(repeats.values[:, :, place], repeats.patients), strict=True
        )
    ]
    caption = "Each feature's coefficients. Training can keep to the stable features of this table."
    everything = Table("agreement", rows, caption, most_shown=0)
    table = everything.frame()
    whole = repeats.values[:, :, regions.index("whole")]
    volume = agreement.icc(whole[:, :, -1], patients=repeats.patients)[0]

    counts = _tiers(table)
    between = "perturbed masks" if repeats.kind == "perturbed" else repeats.kind
    summary = (
        f"Between {between}, {counts['high']} of {len(table)} features have an ICC(1,1) of {STABLE_ICC} or more, "
        f"{counts['surely_high']} of them with their whole interval. {counts['high_following_volume']} of the "
        f"{counts['high']} follow volume, whose own ICC is {volume}."
    )
    methods = (
        f"{repeats} were each measured {len(repeats.names)} times: {', '.join(repeats.names)}. ICC(1,1) counts any "
        "difference between repeats as error; ICC(2,1) treats a constant one as a random effect; ICC(3,1) forgives it. "
        "The intervals of the ICCs are the F-intervals, widened to the jackknife over patients where that is wider; "
        "that of Lin's CCC is the jackknife's. The volume correlation is Spearman's, between lesions' means."
    )
    metrics = {"pairs": repeats.kind, "lesions": len(whole), "repeats": list(repeats.names), **counts}
    metrics |= {"volume_icc": volume.value, "volume_icc_interval": [volume.low, volume.high]}
    sections = _geometry(repeats, whole, names) | _distributions(table)
    sections["Every feature"] = [everything]
    return Findings(summary, methods, metrics, sections)


def _agreement(values: np.ndarray, patients: np.ndarray) -> list[Row]:
    """Of `[lesion, repeat, column]`, whose last column is the volume."""
    features, means = values[:, :, :-1], pd.DataFrame(values.mean(axis=1))
    found = {"icc": agreement.icc(features, "1,1", patients), "ccc": agreement.ccc(features, patients)}
    found |= {"icc_2_1": agreement.icc(features, "2,1", patients), "icc_3_1": agreement.icc(features, "3,1", patients)}
    volume = means.pop(means.columns[-1])
    volume_ranks = pd.DataFrame(np.where(means.notna(), volume.to_numpy()[:, np.newaxis], np.nan)).rank()
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = means.rank().corrwith(volume_ranks).to_numpy()
    tiers = np.array(["low", "medium", "high"])[np.digitize(found["icc"].value, TIERS)]
    return [
        {
            **{name: each[place] for name, each in found.items()},
            "tier": str(tiers[place]) if np.isfinite(found["icc"].value[place]) else "undefined",
            "volume_correlation": float(correlation[place]),
            "lesions": int(found["icc"].subjects[place]),
        }
        for place in range(features.shape[2])
    ]


def _kinds(names: list[str], filters: list[str]) -> list[Row]:
    longest_first = sorted(filters, key=len, reverse=True)
    rules = re.compile(rf"_({'|'.join(SLICE_RULES.values())})$")
    rule_of = {ending: rule for rule, ending in SLICE_RULES.items()}
    kinds = []
    for name in names:
        image = next((each for each in longest_first if name.startswith(f"{each}_")), "")
        tag = name.removeprefix(image).removeprefix("_").removesuffix(PER_VOLUME)
        rule = rule_of[found[1]] if (found := rules.search(tag)) else ""
        scaling = SCALINGS[name.endswith(PER_VOLUME)]
        kinds.append({"scaling": scaling, "slice_rule": rule, "filter": image or "none", "family": tag.split("_")[0]})
    return kinds


def _tiers(table: pd.DataFrame) -> Row:
    high = table["tier"] == "high"
    return {
        "features": len(table),
        "median_icc": float(table["icc"].median()),
        "median_ccc": float(table["ccc"].median()),
        **{tier: int((table["tier"] == tier).sum()) for tier in ("high", "medium", "low", "undefined")},
        "surely_high": int((table["icc_low"] >= STABLE_ICC).sum()),
        "high_following_volume": int((high & (table["volume_correlation"].abs() >= FOLLOWS_VOLUME)).sum()),
    }


def _geometry(repeats: Repeats, whole: np.ndarray, names: list[str]) -> Sections:
    if not {"morph_volume", "morph_area_mesh"} <= set(names):
        return {}
    volume, area = (whole[:, :, names.index(name)] for name in ("morph_volume", "morph_area_mesh"))
    values = np.stack([volume, area, volume / area], axis=2)
    rows = []
    for place, measure in enumerate(GEOMETRY):
        row: Row = {"measure": measure, "icc": agreement.icc(values[:, :, place], patients=repeats.patients)[0]}
        for name, column in zip(repeats.names, values[:, :, place].T, strict=True):
            row |= {f"mean, {name}": float(np.nanmean(column)), f"mean, {name}_sd": float(np.nanstd(column, ddof=1))}
        rows.append(row)
    return {"Geometry": [Table("geometry", rows, "The whole lesion in each repeat.")]}


def _distributions(table: pd.DataFrame) -> Sections:
    by_rule = table[table["slice_rule"] != ""]
    groupings = ["region", "family"] if by_rule.empty else ["slice_rule", "filter", "family"]
    table = table if by_rule.empty else by_rule
    caption = (
        f"Counts of features. High is an ICC(1,1) of {STABLE_ICC} or more, and low one below {TIERS[0]}. Surely high "
        f"means the whole interval; following volume means a rank correlation of {FOLLOWS_VOLUME} or more in size."
    )
    sections: Sections = {}
    for grouping in groupings:
        title = grouping.replace("_", " ")
        groups = table.groupby(["scaling", grouping], sort=False)
        rows = [{"scaling": scaling, grouping: name, **_tiers(group)} for (scaling, name), group in groups]
        panels: dict[str, dict[str, np.ndarray]] = {}
        for (scaling, name), group in groups:
            for figure in ("ccc", "icc"):
                panels.setdefault(f"{figure.upper()}, {scaling}", {})[name] = group[figure].to_numpy()
        sections[f"By {title}"] = [
            Picture(density_figure(panels, TIERS), "The distribution over features. Negative values count as 0."),
            Table(f"by_{grouping}", rows, caption),
        ]
    scalings = dict(list(table.groupby("scaling", sort=False)))
    points = {name: {"": group[["volume_correlation", "icc"]].to_numpy()} for name, group in scalings.items()}
    caption = "Dividing by volume can make a feature look stable only because volume is: those gather at the edges."
    sections["Against volume"] = [Picture(scatter_figure(points, "Rank correlation with volume", "ICC(1,1)"), caption)]
    if not (mean := table[table["slice_rule"] == "mean"]).empty:
        panels = {
            each.upper(): {name: group[each].to_numpy() for name, group in mean.groupby("scaling", sort=False)}
            for each in ("ccc", "icc")
        }
        sections["By slice rule"].append(
            Picture(histogram_figure(panels, "Coefficient", TIERS), "The mean over slices.")
        )
    return sections
