"""The trained networks, which `tools/training` rebuilds. An ONNX file holds operators and numbers, and no code."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent


def run(name: str, inputs: np.ndarray) -> np.ndarray:
    """What a network makes of one example. Channels come first."""
    return _session(FOLDER / f"{name}.onnx").run(None, {"inputs": np.ascontiguousarray(inputs, np.float32)[None]})[0][0]


@cache
def _session(path: Path) -> Any:
    """On one thread, so that the numbers do not depend on the cores, and a batch's processes do not compete."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
