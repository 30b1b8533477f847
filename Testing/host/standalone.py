"""The host outside pytest, with the packages of this environment."""

import os

from Testing.host.application import start_application
from Testing.host.scene import start_scene
from Testing.host.views import add_views


def start(folder):
    from lungtexture.bridge import installer

    os.environ["LUNGTEXTURE_HOME"] = str(folder)
    installer.packages_folder().mkdir(exist_ok=True)
    logic = start_scene(folder)
    add_views(logic)
    return start_application(logic)
