import importlib.util
import re
import subprocess
import sys
import unittest
import warnings

import lanewise
import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

# torch is large, so only the environment of `tools/dev compare` has it.
PEERS = ["onnx", "onnxruntime"] + (["torch"] if importlib.util.find_spec("torch") else [])


@pytest.mark.parametrize("modules", [["lanewise", *PEERS], [*PEERS, "lanewise"]])
def test_either_order_of_import(modules, affine, tmp_path):
    onnx.save(affine()[0], tmp_path / "m.onnx")
    program = f"""
import {", ".join(modules)}, numpy
onnx.checker.check_model("m.onnx")
feed = {{"x": numpy.float32([[1, 2]])}}
for runtime in (lanewise, onnxruntime):
    assert runtime.InferenceSession("m.onnx").run(None, feed)[0].tolist() == [[4, 7]]
if "torch" in globals():
    assert lanewise.neg(torch.ones(2, dtype=torch.bfloat16)).tolist() == [-1, -1]
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_the_command_comes_with_the_package():
    text = subprocess.check_output([sys.executable, "-m", "lanewise", "--version"], text=True)
    assert text == f"lanewise {lanewise.__version__}\n"


def test_the_backend_runs_one_node():
    (result,) = lanewise.backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [np.int8([3])])
    assert result.tolist() == [-3]
    assert not lanewise.backend.supports_device("CUDA")


class Runner(onnx.backend.test.BackendTest):
    """Also lets float16 be 2 ULP off, since ONNX's usual tolerance is about 1."""

    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, **tolerances):
        for theirs, ours in zip(ref_outputs, outputs, strict=True):
            if isinstance(theirs, list):
                cls.assert_similar_outputs(theirs, ours, **tolerances)
                continue
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            if ours.dtype == np.float16:
                with np.errstate(all="ignore"):
                    near = np.abs(ours - theirs) <= 2 * np.spacing(np.abs(theirs))
                ours = np.where(near, theirs, ours)
            super().assert_similar_outputs([theirs], [ours], **tolerances)


def test_the_backend_under_onnxs_own_runner():
    with warnings.catch_warnings(action="ignore"):
        cases = Runner(lanewise.backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(cases).run(result)
    # docs/results.md says why these cannot pass.
    unmeetable = r"logsoftmax_small_log_probability_.*_expanded|3d_dilations_large.*is_1.*is_True"
    unmeetable += "|bernoulli|dft_inverse"
    assert [case for case, _ in result.failures if not re.search(unmeetable, str(case))] == []
    assert [(case, trace) for case, trace in result.errors if "UnsupportedError" not in trace] == []
    assert result.testsRun - len(result.errors) - len(result.skipped) - len(result.failures) >= 2131
