import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lungtexture.errors import InputError
from lungtexture.models import agreement
from lungtexture.models.agreement import FORMS, ccc, icc

SHROUT_AND_FLEISS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
"""Table 2 of Psychological Bulletin 86(2), 420 (1979): six targets and four judges."""


def measurements(seed, subjects=25, repeats=3, features=4, noise=0.7):
    random = np.random.default_rng(seed)
    bias = random.normal(0, 0.4, (1, repeats, features))
    return random.normal(size=(subjects, 1, features)) + bias + random.normal(0, noise, (subjects, repeats, features))


def test_the_published_table():
    assert [round(icc(SHROUT_AND_FLEISS, form)[0].value, 2) for form in FORMS] == [0.17, 0.29, 0.71]


@pytest.mark.parametrize("repeats", [2, 4])
def test_iccs_and_intervals_are_pingouins(repeats, monkeypatch):
    import pingouin

    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)
    values = measurements(repeats, repeats=repeats, features=2)
    for feature in range(2):
        long = pd.DataFrame(values[:, :, feature]).stack().rename_axis(["subject", "rater"]).reset_index(name="value")
        theirs = pingouin.intraclass_corr(long, "subject", "rater", "value")
        for form, (_, row) in zip(FORMS, theirs.iterrows(), strict=False):
            ours = icc(values, form)[feature]
            assert (ours.value, ours.low, ours.high) == pytest.approx((row["ICC"], *row["CI95"]), abs=1e-9)


def test_ccc_is_lins_and_its_interval_nears_his():
    x, y = measurements(1, subjects=3000, repeats=2, features=1)[:, :, 0].T
    r, shift = np.corrcoef(x, y)[0, 1], (x.mean() - y.mean()) ** 2 / (x.std() * y.std())
    lin = 2 * r * x.std() * y.std() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    rest = 1 - lin**2
    variance = (1 - r**2) * lin**2 / (rest * r**2) + 2 * lin**3 * (1 - lin) * shift / (r * rest**2)
    variance -= lin**4 * shift**2 / (2 * r**2 * rest**2)
    half = 1.96 * np.sqrt(variance / (len(x) - 2))
    ours = ccc(np.column_stack([x, y]))[0]
    assert ours.value == pytest.approx(lin, abs=1e-12)
    assert (ours.low, ours.high) == pytest.approx(np.tanh(np.arctanh(lin) + np.array([-half, half])), abs=1.5e-3)


def test_the_overall_ccc_weighs_every_pair():
    values = measurements(2, features=1)[:, :, 0]
    covariance, means = np.cov(values.T, bias=True), values.mean(axis=0)
    pairs = [(0, 1), (0, 2), (1, 2)]
    apart = sum(covariance[a, a] + covariance[b, b] + (means[a] - means[b]) ** 2 for a, b in pairs)
    assert ccc(values)[0].value == pytest.approx(2 * sum(covariance[pair] for pair in pairs) / apart)


def test_intervals_cover_when_each_patient_repeats_one_lesion_four_times():
    random = np.random.default_rng(0)
    once = random.normal(size=(30, 1, 1500)) + random.normal(0, 0.5, (30, 2, 1500))
    values, patients = np.repeat(once, 4, axis=0), np.repeat(np.arange(30), 4)

    def coverage(found):
        return np.mean((found.low < 0.8) & (found.high > 0.8))

    assert coverage(icc(values)) < 0.75
    assert 0.92 < coverage(icc(values, patients=patients)) < 0.98
    assert 0.92 < coverage(ccc(values, patients)) < 0.98


@given(st.integers(0, 1000), st.sampled_from([1e-9, 1, 1e12]), st.floats(-1e6, 1e6))
def test_units_and_order_change_nothing(seed, scale, offset):
    values = measurements(seed)
    changed = (values[::-1, ::-1] + offset) * scale
    for coefficient in (ccc, *(lambda each, form=form: icc(each, form, np.arange(25)) for form in FORMS)):
        first, second = coefficient(values), coefficient(changed)
        assert np.allclose([first.value, first.low, first.high], [second.value, second.low, second.high], atol=1e-6)


def test_gaps_constants_and_perfect_agreement(monkeypatch):
    monkeypatch.setattr(agreement, "_VALUES_PER_BLOCK", 100)
    values, patients = measurements(3, features=5), np.arange(25)
    values[4, 1, 0] = np.nan
    values[:, :, 1] = 0.1
    values[2:, 0, 2] = np.inf
    values[:, :, 3] = values[:, :1, 3]
    values[:, :, 4] = np.nan
    for coefficient in (ccc, *(lambda each, who, form=form: icc(each, form, who) for form in FORMS)):
        found, without = coefficient(values, patients), coefficient(np.delete(values[:, :, 0], 4, 0), patients[1:])
        assert list(found.subjects) == [24, 25, 2, 25, 0]
        assert list(vars(found[0]).values()) == pytest.approx(list(vars(without[0]).values()))
        assert np.isnan([found.value[[1, 2, 4]], found.low[[1, 2, 4]]]).all()
        assert list(vars(found[3]).values()) == pytest.approx([1, 1, 1])


def test_refusals():
    for shape in ((10,), (10, 1), (2, 3), (10, 2, 0)):
        with pytest.raises(InputError, match="2 or more repeats"):
            ccc(np.ones(shape))
    with pytest.raises(InputError, match=r"no ICC\(1,k\)"):
        icc(SHROUT_AND_FLEISS, "1,k")
