"""Synthetic chests with a known truth, for the demo and for tests. They prove nothing clinical."""

from lungtexture.synthetic.chests import Chest, chest
from lungtexture.synthetic.cohorts import Member, cohort

__all__ = ["Chest", "Member", "chest", "cohort"]
