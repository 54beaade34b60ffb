"""Trace the benchmark's two models, with seeded random weights, into the current folder. It needs torch."""

import torch
from torch import nn


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            convolution(inputs, outputs, 3, stride), nn.ReLU(inplace=True), convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.path(x).add_(self.shortcut(x)).relu_()


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    return nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)


def encoder() -> nn.Module:
    layer = nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Linear(16, 256), nn.TransformerEncoder(layer, 4), nn.Linear(256, 2))


if __name__ == "__main__":
    torch.manual_seed(0)
    for make, shape in ((resnet18, (1, 3, 224, 224)), (encoder, (1, 128, 16))):
        torch.jit.trace(make().eval(), torch.ones(shape), check_trace=False).save(f"{make.__name__}.pt")
