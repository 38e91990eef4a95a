"""VGG-16 (Simonyan and Zisserman, 2015), the paper's image encoder, which transformers does not have."""

from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""The channels and the number of convolutions before each pooling."""


def load_vgg16(weights: Path) -> nn.Module:
    """(n, 3, 224, 224) to the last hidden layer, (n, 4096), from a checkpoint in timm's layout."""
    with torch.device("meta"):
        features: list[nn.Module] = []
        previous = 3
        for channels, depth in _STAGES:
            for _ in range(depth):
                features += [nn.Conv2d(previous, channels, 3, padding=1), nn.ReLU()]
                previous = channels
            features.append(nn.MaxPool2d(2))
        # timm stores the two dense layers as convolutions.
        dense = OrderedDict(fc1=nn.Conv2d(512, 4096, 7), act1=nn.ReLU(), fc2=nn.Conv2d(4096, 4096, 1), act2=nn.ReLU())
        model = nn.Sequential(
            OrderedDict(features=nn.Sequential(*features), pre_logits=nn.Sequential(dense), flatten=nn.Flatten())
        )
    state = {name: tensor for name, tensor in load_file(weights).items() if not name.startswith("head.")}
    model.load_state_dict(state, assign=True)
    return model.eval()
