"""explain, bench --profile, and runs that meet a limit."""

import json
import resource

import numpy as np
import pytest
from onnx import helper

HOSTILE = 'a"\\\x1b[2J\n'


def chain():
    return [
        helper.make_node("Neg", ["x"], ["n"], name=HOSTILE),
        helper.make_node("Exp", ["n"], [HOSTILE]),
        helper.make_node("Softmax", [HOSTILE], ["y"]),
    ]


def test_explain_shows_fusions_unless_rewrites_are_off(lanewise, save_model):
    model = save_model(chain(), shape=["n", 4])
    text = lanewise(
        "explain",
        model,
        "--dim",
        "n=3",
        "--isa",
        "baseline" if "baseline" in lanewise("info").stdout else "neon",
    ).stdout
    assert "Neg+Exp" in text
    assert "float32[3, 4]" in text
    assert "of buffers" in text
    assert "\x1b" not in text
    steps = json.loads(lanewise("explain", model, "--json", "--no-optimize").stdout)["steps"]
    assert [step["operators"] for step in steps] == ["Neg", "Exp", "Softmax"]
    assert steps[1]["outputs"] == [HOSTILE]


@pytest.mark.parametrize("command", ["bench", "explain", "compare"])
def test_trial_runs_name_their_shapes_and_unset_dimensions(lanewise, save_model, command):
    call = [command, save_model(chain(), shape=["n", None, 4])]
    call += [] if command == "explain" else ["--seconds", 0]
    text = lanewise(*call).stdout
    assert "input x: float32[1, 1, 4]" in text
    assert "--dim n=SIZE --dim x:1=SIZE" in text
    document = json.loads(lanewise(*call, "--dim", "x:1=5", "--json").stdout)
    assert (document["inputs"], document["unset_dims"]) == ({"x": "float32[1, 5, 4]"}, ["n"])
    assert "--dim" not in lanewise(*call, "--dim", "x:1=5", "--dim", "n=2").stdout


def test_a_run_that_fails_on_the_default_size_points_to_dim(lanewise, save_model):
    halves = helper.make_node("SpaceToDepth", ["x"], ["y"], blocksize=2)
    model = save_model([halves], shape=[1, 3, "side", "side"])
    failure = lanewise("bench", model, status=1).stderr
    assert "SpaceToDepth" in failure
    assert "float32[1, 3, 1, 1]" in failure
    assert failure.count("--dim side=SIZE") == 1
    assert "--dim side=SIZE" in lanewise("explain", model).stdout.splitlines()[-1]
    assert "SpaceToDepth" in json.loads(lanewise("explain", model, "--json").stdout)["failure"]
    lanewise("bench", model, "--dim", "side=4", "--seconds", 0)


def test_explain_needs_no_shapes(lanewise, save_model):
    assert "buffers unknown" in lanewise("explain", save_model(chain())).stdout


def test_a_profile_is_a_table_and_a_trace(lanewise, save_model, tmp_path):
    profile = ["bench", save_model(chain(), shape=[4]), "--seconds", "0", "--profile", "--trace"]
    text = lanewise(*profile, tmp_path / "trace.json").stdout
    assert "Neg+Exp" in text
    assert "\x1b" not in text
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["ph"]) for event in events] == [
        ("Neg+Exp", "X"),
        ("Softmax", "X"),
    ]
    assert events[0]["ts"] + events[0]["dur"] <= events[1]["ts"]
    assert "cannot write" in lanewise(*profile, tmp_path / "missing/trace.json", status=1).stderr


def test_a_timeout_and_a_memory_limit(lanewise, save_model, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(100_000, np.float32))
    run = ["run", save_model(chain()), "-i", tmp_path / "x.npy"]
    assert "deadline" in lanewise(*run, "--timeout", "1e-12", status=1).stderr
    assert "memory limit" in lanewise(*run, "--memory-limit", "100KiB", status=1).stderr
    lanewise(*run, "--timeout", "500", "--memory-limit", "10MiB")


def test_a_disk_that_fills_up_leaves_the_old_output(lanewise, save_model, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(100_000, np.float32))
    run = ["run", save_model(chain()), "-i", tmp_path / "x.npy", "-o", tmp_path / "out"]
    (tmp_path / "out").mkdir()
    (tmp_path / "out/y.npy").write_text("old")
    # A limit on the size of files fails a write partway, as a full disk does.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        assert "y.npy" in lanewise(*run, status=1).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]
