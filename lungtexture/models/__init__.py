"""Classifiers and survival models, and their validation by patient."""

from lungtexture.models.data.dataset import Dataset, read_dataset
from lungtexture.models.data.outcomes import at_horizon, survival
from lungtexture.models.data.roles import Choices, column_choices
from lungtexture.models.evaluation.concordance import concordance
from lungtexture.models.evaluation.curves import LogRank, kaplan_meier, log_rank, permutation_log_rank, risk_groups
from lungtexture.models.evaluation.folds import leave_one_out, patient_folds, splits
from lungtexture.models.evaluation.intervals import Difference, Estimate
from lungtexture.models.evaluation.performance import Performance
from lungtexture.models.evaluation.validation import (
    Validation,
    corrected_paired_test,
    cross_validate,
    fit_by_patient,
    holm,
)
from lungtexture.models.learning.forward import ForwardSelection
from lungtexture.models.learning.learner import Learner
from lungtexture.models.learning.selection import RankSumFilter, RedundancyFilter, StabilityFilter, rank_p_values
from lungtexture.models.learning.steps import ComBat, DropConstant, Impute, QuantileNormalise, Scale
from lungtexture.models.model import Model
from lungtexture.models.prediction import LesionScore, Prediction, predict, score_lesions
from lungtexture.models.settings import LearnerSettings, TrainSettings
from lungtexture.models.training import Training, train, volume_baseline

__all__ = [
    "Choices",
    "ComBat",
    "Dataset",
    "Difference",
    "DropConstant",
    "Estimate",
    "ForwardSelection",
    "Impute",
    "Learner",
    "LearnerSettings",
    "LesionScore",
    "LogRank",
    "Model",
    "Performance",
    "Prediction",
    "QuantileNormalise",
    "RankSumFilter",
    "RedundancyFilter",
    "Scale",
    "StabilityFilter",
    "TrainSettings",
    "Training",
    "Validation",
    "at_horizon",
    "column_choices",
    "concordance",
    "corrected_paired_test",
    "cross_validate",
    "fit_by_patient",
    "holm",
    "kaplan_meier",
    "leave_one_out",
    "log_rank",
    "patient_folds",
    "permutation_log_rank",
    "predict",
    "rank_p_values",
    "read_dataset",
    "risk_groups",
    "score_lesions",
    "splits",
    "survival",
    "train",
    "volume_baseline",
]
