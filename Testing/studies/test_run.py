import math
from functools import partial

import pytest

from lungtexture.errors import InputError
from lungtexture.models import patient_folds
from lungtexture.progress import silent
from lungtexture.studies.run import Run, StudyOptions


@pytest.mark.usefixtures("no_processes")
def test_each_result_comes_under_its_key_and_a_refusal_keeps_its_cause(tmp_path):
    run = Run(None, None, StudyOptions(jobs=2), None, tmp_path, silent)
    roots = run.each(0.5, "Roots", {n: partial(math.sqrt, n) for n in (9, 1, 4)})
    assert list(roots.items()) == [(9, 3), (1, 1), (4, 2)]
    with pytest.raises(InputError, match=r"could not be fitted\. Too few events"):
        run.each(0.5, "Folds", {0: partial(patient_folds, [0, 1])})
