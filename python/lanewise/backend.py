"""lanewise as an onnx.backend.base.Backend. The module has the same functions, as ONNX expects."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from . import _native
from .errors import InvalidArgumentError, UnsupportedError
from .session import InferenceSession


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping, a sequence in the model's order, or one array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            known = self.session.get_inputs() + self.session.get_overridable_initializers()
            if len(values) > len(known):
                raise InvalidArgumentError(
                    f"the model takes {len(known)} inputs, but got {len(values)}"
                )
            inputs = {info.name: value for info, value in zip(known, values, strict=False)}
        names = [info.name for info in self.session.get_outputs()]
        return base.namedtupledict("Outputs", names)(*self.session.run(None, inputs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Takes InferenceSession's `threads`, `isa` and `optimize`."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"lanewise runs on the CPU, not on {device}")
        settings = {key: kwargs[key] for key in ("threads", "isa", "optimize") if key in kwargs}
        return BackendRep(InferenceSession(model, **settings))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device, **kwargs)
        except UnsupportedError:
            return False
        return True

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        feed = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        graph = helper.make_graph(
            [node],
            "node",
            [
                helper.make_tensor_value_info(name, _native.type_code(value.dtype), value.shape)
                for name, value in feed.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", _native.newest_opset))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(
            feed
        )


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
