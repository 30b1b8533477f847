"""The networks in PyTorch, how they learn, and their export."""

import io
from itertools import pairwise

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn


class Layer(nn.Module):
    """A convolution whose weights are kept as a matrix, which is what Muon optimises."""

    def __init__(self, inputs, outputs, size=1, stride=1, gain=1.0):
        super().__init__()
        self.size, self.stride = size, stride
        self.weight = nn.Parameter(torch.randn(outputs, inputs * size**3) * gain / (inputs * size**3) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, values):
        kernel = self.weight.to(values.dtype).view(len(self.bias), *[self.size] * 3, -1).permute(0, 4, 1, 2, 3)
        return functional.conv3d(values, kernel, self.bias.to(values.dtype), self.stride, self.size // 3)


class Spread(Layer):
    """From each cell to its eight children."""

    def __init__(self, inputs, outputs):
        super().__init__(inputs, 8 * outputs, gain=0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, values):
        weight, bias = self.weight.to(values.dtype), self.bias.to(values.dtype)
        if torch.onnx.is_in_onnx_export():
            return functional.conv_transpose3d(
                values, weight.view(2, 2, 2, len(bias), -1).permute(4, 3, 0, 1, 2), bias, 2
            )
        count, _, k, j, i = values.shape  # The same, and several times quicker to learn through.
        children = functional.linear(values.permute(0, 2, 3, 4, 1), weight, bias.repeat(8))
        children = children.view(count, k, j, i, 2, 2, -1).permute(0, 1, 4, 2, 5, 3, 6)
        return children.reshape(count, 2 * k, 2 * j, 2 * i, -1).permute(0, 4, 1, 2, 3)


class UNet(nn.Module):
    """`levels` are, from fine to coarse, the channels and the numbers of residual convolutions down and up.

    With `whole`, the coarsest level also hears the mean of all its cells. With `extra`, the second level also hears so
    many rectified mixtures of the inputs, for which the first level is too narrow.
    """

    def __init__(self, inputs, outputs, levels, whole=False, extra=0):
        super().__init__()
        widths = [level[0] for level in levels]
        self.first, self.last = Layer(inputs, widths[0]), Layer(widths[0], outputs, gain=0.3)
        self.down, self.up = (
            nn.ModuleList(
                nn.ModuleList(Layer(level[0], level[0], 3, gain=0.5) for _ in range(level[way])) for level in levels
            )
            for way in (1, 2)
        )
        self.pool = nn.ModuleList(Layer(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.spread = nn.ModuleList(Spread(coarse, fine) for fine, coarse in pairwise(widths))
        self.whole = Layer(widths[-1], widths[-1], gain=0.5) if whole else None
        self.extra = nn.Sequential(Layer(inputs, extra), nn.ReLU(), Layer(extra, widths[1], 2, 2)) if extra else None

    def forward(self, inputs):
        return self.last(self._level(0, self.first(inputs), self.extra(inputs) if self.extra else None))

    def _level(self, depth, values, extra=None):
        for layer in self.down[depth]:
            values = values + layer(values.relu())
        if depth < len(self.pool):
            coarse = self.pool[depth](values)
            values = values + self.spread[depth](self._level(depth + 1, coarse if extra is None else coarse + extra))
        elif self.whole:
            values = values + self.whole(values.relu().mean((2, 3, 4), keepdim=True))
        for layer in self.up[depth]:
            values = values + layer(values.relu())
        return values


def as_batch(arrays):
    """In the type and the order of memory that a processor's matrix units want."""
    batch = torch.empty((len(arrays), *arrays[0].shape), dtype=torch.bfloat16, memory_format=torch.channels_last_3d)
    for place, array in zip(batch, arrays, strict=True):
        place.copy_(torch.from_numpy(np.ascontiguousarray(array)))
    return batch


class Trainer:
    """Muon for the inner matrices and AdamW for the rest, with a checkpoint from which a stopped run goes on."""

    def __init__(self, model, steps, rate, checkpoint):
        self.model, self.steps, self.rate, self.checkpoint, self.done = model, steps, rate, checkpoint, 0
        inner = {name for name, value in model.named_parameters() if value.ndim == 2 and value.numel() > 2000}
        matrices, rest = (
            [p for name, p in model.named_parameters() if (name in inner) == wanted] for wanted in (True, False)
        )
        self.optimisers = [
            torch.optim.Muon(matrices, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, weight_decay=0, betas=(0.9, 0.98), fused=True),
        ]
        self.average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(0.995))
        self.parts = (model, *self.optimisers, self.average)
        if checkpoint.exists():
            state = torch.load(checkpoint)
            self.done = state["done"]
            for part, saved in zip(self.parts, state["parts"], strict=True):
                part.load_state_dict(saved)

    def step(self):
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, error_if_nonfinite=True)
        self.done += 1
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * min(
                self.done / 60, 1, 0.02 + 1.6 * (1 - self.done / self.steps)
            )
            optimiser.step()
            optimiser.zero_grad()
        self.average.update_parameters(self.model)

    def save(self):
        state = {"done": self.done, "parts": [part.state_dict() for part in self.parts]}
        torch.save(state, fresh := self.checkpoint.with_suffix(".new"))
        fresh.replace(self.checkpoint)


def export(model, example, free_axes, path):
    """Write a network whose inputs may have any size on the `free_axes`. Its weights are stored in 16 bits."""
    file, free = io.BytesIO(), {"inputs": list(free_axes)}
    torch.onnx.export(
        model, (example,), file, input_names=["inputs"], dynamic_axes=free, opset_version=17, dynamo=False
    )
    graph = (stored := onnx.load_from_string(file.getvalue())).graph
    for tensor in graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            graph.node.insert(
                0, onnx.helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=tensor.data_type)
            )
            halved = onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(halved, f"{tensor.name}.half"))
    path.write_bytes(stored.SerializeToString())
