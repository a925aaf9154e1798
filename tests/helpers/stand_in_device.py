"""A device that computes on the CPU, but refuses what a GPU would: a tensor from elsewhere, and float64.

torch cannot forget a device, so `install` is for a process of its own.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "standin"
SHAPES = set()
"""Each operation that has run on the device, with its tensors' shapes."""
_TRANSFERS = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)
_LIBRARY = torch.library.Library("aten", "IMPL")


class OnDevice(torch.Tensor):
    @staticmethod
    def __new__(cls, data):
        if data.dtype == torch.float64:
            raise TypeError("MPS has no float64")
        layout = {"strides": data.stride(), "storage_offset": data.storage_offset(), "dtype": data.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, data.shape, device=f"{NAME}:0", **layout)
        tensor.on_cpu = data
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, _types, args=(), kwargs=None):
        return _run(operation, *args, **(kwargs or {}))


def _run(operation, *args, **kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    if operation not in _TRANSFERS and any(each.dim() and not isinstance(each, OnDevice) for each in tensors):
        raise RuntimeError(f"{operation} was given tensors on two devices")
    SHAPES.add((operation, *(tensor.shape for tensor in tensors)))
    leaves_the_device = kwargs.get("device") == torch.device("cpu")
    if kwargs.get("device"):
        kwargs["device"] = "cpu"
    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.on_cpu, (args, kwargs))
    result = operation(*plain_args, **plain_kwargs)
    if args and result is plain_args[0]:  # it worked in place
        return args[0]
    return result if leaves_the_device else tree_map_only(torch.Tensor, OnDevice, result)


def install():
    _setup_privateuseone_for_python_backend(NAME)
    aten = torch.ops.aten
    for factory in (aten.empty.memory_format, aten.empty_strided.default, aten.eye.default):
        _LIBRARY.impl(
            factory, lambda *args, _own=factory, **kwargs: _run(_own, *args, **kwargs), "PrivateUse1"
        )
