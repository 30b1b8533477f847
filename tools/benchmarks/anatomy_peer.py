"""Five 3 mm bands around a mask, with their features, in pictologics. It serves the anatomy benchmark."""

import time

import numpy as np
from pictologics import Image, RadiomicsPipeline

from tools.benchmarks.peers import serve


def answer(case):
    """The CPU seconds that the work takes, and the bands' volumes."""
    arrays = np.load(case)
    spacing = tuple(arrays["spacing"].tolist())
    image, mask = (Image(np.ascontiguousarray(arrays[key].T), spacing, (0.0, 0.0, 0.0)) for key in ("ct", "mask"))
    pipeline, names = RadiomicsPipeline(load_standard=False), [str(near) for near in range(0, 15, 3)]
    extraction = {"families": ["intensity", "morphology", "texture", "histogram", "ivh"], "ivh_use_continuous": True}
    for name in names:
        steps = {
            "grow_mask": {"from_mm": int(name), "to_mm": int(name) + 3},
            "discretise": {"method": "FBS", "bin_width": 25, "min_val": -1100},
            "extract_features": extraction,
        }
        pipeline.add_config(name, [{"step": step, "params": params} for step, params in steps.items()])
    start = time.process_time()
    results = pipeline.run(image, mask, config_names=names)
    seconds = time.process_time() - start
    return seconds, [float(results[name].filter(like="YEKZ").iloc[0]) for name in names]


if __name__ == "__main__":
    serve(answer)
