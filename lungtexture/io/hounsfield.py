"""Where the worker imports this from."""

from lungtexture.image.hounsfield import PADDING_HU

__all__ = ["PADDING_HU"]
