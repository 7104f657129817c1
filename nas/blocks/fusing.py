"""A module that trains in one form and deploys in another has a `fold()` method.

It returns the module that takes its place.
"""

from torch import nn


def fuse_within(network: nn.Module) -> None:
    for name, module in list(network.named_modules()):
        if fold := getattr(type(module), "fold", None):
            network.set_submodule(name, fold(module))
