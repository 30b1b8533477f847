"""Real lesions and thin shells, against MIRP."""

import logging
import warnings

import numpy as np
import pytest
import SimpleITK
from scipy import ndimage

import lungtexture as lt
from lungtexture.features import AGGREGATIONS
from lungtexture.features.catalogue import entries
