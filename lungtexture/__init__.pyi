from lungtexture.analysis import Settings as Settings
from lungtexture.analysis import Target as Target
from lungtexture.analysis import analyze as analyze
from lungtexture.cohort import batch as batch
from lungtexture.cohort.training import load_model as load_model
from lungtexture.cohort.training import save_model as save_model
from lungtexture.errors import InputError as InputError
from lungtexture.features import extract as extract
from lungtexture.features.maps.engine import feature_map as feature_map
from lungtexture.image import Grid as Grid
from lungtexture.image import RecistLine as RecistLine
from lungtexture.image import Volume as Volume
from lungtexture.io import read_ct as read_ct
from lungtexture.io import read_line as read_line
from lungtexture.io import read_mask as read_mask
from lungtexture.io import write as write
from lungtexture.io.tables import read_table as read_table
from lungtexture.lung import find_lung as find_lung
from lungtexture.models import predict as predict
from lungtexture.models import train as train
from lungtexture.report import write_results as write_results
from lungtexture.segmentation import compare as compare
from lungtexture.segmentation import measure as measure
from lungtexture.segmentation import segment as segment
from lungtexture.shells import rinds as rinds
from lungtexture.studies import study as study

__version__: str
