"""Use every kernel of the product once, so that a run with an empty NUMBA_CACHE_DIR times all compiling.

It names the kernels that it failed to reach, and those that were compiled for several signatures.
"""

import sys
from importlib import import_module
from pathlib import Path

import lungtexture as lt
from lungtexture import synthetic
from lungtexture.jit import Kernel, compiled


def use_everything():
    chest = synthetic.chest(centre=(112, 10, 0))  # On the wall, where finding the lung needs all its kernels.
    lt.analyze(chest.ct, [lt.Target(line=chest.line)])
    lt.segment(chest.ct, chest.line, "onecut")
    for preset in ("ibsi-a", "nodule-signature"):
        lt.extract(chest.ct, chest.lesion, preset)
    for feature in ("cm_joint_entr", "cm_contrast", "stat_mean", "ih_entropy"):
        lt.feature_map(chest.ct, chest.lesion, feature)


def kernels():
    package = Path(lt.__file__).parent
    for path in package.rglob("*.py"):
        if "from lungtexture.jit import" in path.read_text(encoding="utf-8"):
            module = import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
            for name, value in vars(module).items():
                if isinstance(value, Kernel) and value.__module__ == module.__name__:
                    yield f"{module.__name__}.{name}", compiled(value)


if __name__ == "__main__":
    use_everything()
    for name, kernel in kernels():
        if len(kernel.signatures) != 1:
            print(f"{name} has {len(kernel.signatures)} signatures", file=sys.stderr)
