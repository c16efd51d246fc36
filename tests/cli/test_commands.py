import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

IDENTITY = [helper.make_node("Identity", ["x"], ["y"])]
DIGITS = Path(__file__).parents[2] / "examples/digits"


@pytest.fixture
def echo(lanewise, save_model, tmp_path):
    """Pass an array through a model whose input has `element_type`."""

    def run(array, element_type=TensorProto.FLOAT, version=None, status=0):
        path = tmp_path / "données d'été=1.npy"
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version)
        model = save_model(IDENTITY, element_type)
        result = lanewise("run", model, "-i", f"x={path}", "-o", tmp_path / "out", status=status)
        return (np.load(tmp_path / "out/y.npy") if status == 0 else None), result.stderr

    return run


def test_help_version_and_wrong_calls(lanewise):
    assert all(name in lanewise("--help").stdout for name in ("info", "ops", "run", "bench"))
    assert lanewise("--version").stdout.startswith("lanewise 0.")
    for arguments in (
        [],
        ["frobnicate"],
        ["run"],
        ["info", "--threads", "-1"],
        ["info", "--isa", "mmx"],
    ):
        assert lanewise(*arguments, status=2).stderr


def test_only_the_best_isa_has_features(lanewise):
    def info(*options):
        return json.loads(lanewise("info", "--json", *options).stdout)

    assert set(info()["features"]) <= {"avx512-vnni", "avx-vnni", "dotprod"}
    assert info("--no-cpu-features")["features"] == []
    for isa in info()["available"][:-1]:
        assert info("--isa", isa)["features"] == []


def test_info_follows_the_isa_asked_for(lanewise):
    available = json.loads(lanewise("info", "--json").stdout)["available"]
    assert (
        json.loads(lanewise("info", "--json", "--isa", available[0]).stdout)["chosen"]
        == available[0]
    )
    foreign = "avx2" if "neon" in available else "neon"
    assert ", ".join(available) in lanewise("info", "--isa", foreign, status=1).stderr


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(np.arange(24, dtype=">f4").reshape(2, 3, 4)),
        np.array(2.5, np.float32),
        np.zeros((0, 3), np.float32),
    ],
)
def test_npy_as_people_save_it(echo, array, version):
    result, notes = echo(array, version=version)
    np.testing.assert_array_equal(result, array.astype(np.float32), strict=True)
    assert not notes


def test_default_types_are_converted_with_a_note(echo):
    result, notes = echo(np.array([0.1, 2]))
    np.testing.assert_array_equal(result, np.array([0.1, 2], np.float32), strict=True)
    assert "float64 to float32" in notes
    result, notes = echo(np.array([0, 255]), TensorProto.UINT8)
    np.testing.assert_array_equal(result, np.array([0, 255], np.uint8), strict=True)
    assert "int64 to uint8" in notes


@pytest.mark.parametrize(
    ("value", "element_type"),
    [
        (256, TensorProto.UINT8),
        (-1, TensorProto.UINT64),
        (2**31, TensorProto.INT32),
        (2, TensorProto.BOOL),
        (70000, TensorProto.FLOAT16),
        (1.5, TensorProto.INT64),
    ],
)
def test_values_that_do_not_fit_are_refused(echo, value, element_type):
    _, message = echo(np.array([1, value]), element_type, status=1)
    assert f"{value}, which does not fit" in message and "'x'" in message


def test_other_types_are_refused(echo):
    assert "wrong type" in echo(np.ones(2, np.int32), status=1)[1]
    assert "'<c16'" in echo(np.ones(2, complex), status=1)[1]
    assert "pickled" in echo(np.array([None]), status=1)[1]


def test_a_summary_of_a_pb_input(lanewise, save_model, tmp_path):
    onnx.save_tensor(numpy_helper.from_array(np.arange(12, dtype=np.float32)), tmp_path / "x.pb")
    text = lanewise("run", save_model(IDENTITY), "-i", tmp_path / "x.pb").stdout
    assert "y: float32[12]" in text and "max 11, mean 5.5" in text


def test_output_names_are_made_safe_without_collisions(lanewise, save_model, tmp_path):
    names = ["a/b", "a_b", "a:b", "A_B", "../up", "..", "é" * 300, "\x1b[2J"]
    nodes = [helper.make_node("Constant", [], [name], value_int=i) for i, name in enumerate(names)]
    np.save(tmp_path / "x.npy", np.float32(0))
    out = tmp_path / "deep/out"
    result = lanewise("run", save_model(nodes, outputs=names), "-i", tmp_path / "x.npy", "-o", out)
    assert sorted(np.load(path) for path in out.iterdir()) == list(range(len(names)))
    assert len({path.name.lower() for path in out.iterdir()}) == len(names)
    assert np.load(out / "a_b.npy") == 1
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        ((DIGITS / "model.onnx").read_bytes()[:5000], "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "HTML"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_gets_one_message(lanewise, tmp_path, contents, cause):
    path = tmp_path / "bad.onnx"
    if contents is not None:
        path.write_bytes(contents)
    for command in ("run", "check", "bench"):
        (message,) = lanewise(command, path, status=1).stderr.splitlines()
        assert str(path) in message and cause in message.replace(str(path), "")


def test_a_bad_input_gets_one_message_and_writes_nothing(lanewise, tmp_path):
    np.savez(tmp_path / "many.npz", x=np.ones(1))
    (tmp_path / "cut.npy").write_bytes((DIGITS / "images.npy").read_bytes()[:300])
    for argument, words in [
        (f"pixels={DIGITS / 'labels.npy'}", ["'pixels'", "wrong shape", "[batch, 64]", "[360]"]),
        (f"pixel={DIGITS / 'images.npy'}", ["no input 'pixel'", "'pixels'"]),
        (f"pixels={tmp_path / 'cut.npy'}", ["cut.npy", "truncated"]),
        (f"pixels={tmp_path / 'many.npz'}", ["many.npz", "archive"]),
    ]:
        result = lanewise(
            "run", DIGITS / "model.onnx", "-i", argument, "-o", tmp_path / "out", status=1
        )
        (message,) = result.stderr.splitlines()
        assert all(word in message for word in words)
    assert not (tmp_path / "out").exists()


def test_external_data_can_be_confined(lanewise, save_model, tmp_path):
    model = onnx.load(save_model([helper.make_node("Add", ["x", "w"], ["y"])], shape=[512]))
    model.graph.initializer.append(numpy_helper.from_array(np.ones(512, np.float32), "w"))
    path = tmp_path / "inner/m.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=True, location="w.bin")
    (path.parent / "w.bin").rename(tmp_path / "w.bin")
    (path.parent / "w.bin").symlink_to("../w.bin")
    for command in ("check", "explain"):
        lanewise(command, path)
        assert "link leads outside" in (
            lanewise(command, path, "--confine-external-data", status=1).stderr
        )


def test_check_lists_all_that_is_lacking(lanewise, save_model):
    verdict, primitives, *_ = lanewise("check", DIGITS / "model.onnx").stdout.splitlines()
    assert verdict.endswith("can run it") and primitives.startswith("primitive: Cast (1), Div (1)")
    model = save_model(
        [
            helper.make_node("StringSplit", ["x"], ["t"]),
            helper.make_node("Fuse", ["t"], ["u"], domain="v"),
            helper.make_node("Rellu", ["u"], ["v"]),
            helper.make_node("Gelu", ["v"], ["w"], domain="com.microsoft"),
            helper.make_node("Det", ["w"], ["y"]),
        ]
    )
    verdict, *lines = lanewise("check", model, status=1).stdout.splitlines()
    assert verdict.endswith("cannot run it")
    assert lines[3:7] == [
        "standard: Det (1)",
        "microsoft: com.microsoft::Gelu (1)",
        "lacking: StringSplit (1)",
        "unknown: Rellu (1), v::Fuse (1)",
    ]
    report = json.loads(lanewise("check", model, "--json", status=1).stdout)
    assert lines[7:] == report["advice"] and "custom operators" in lines[8]
    assert [(use["class"], use["opset"]) for use in report["operators"][:2]] == [
        ("extension", "standard"),
        ("unsupported", "unknown"),
    ]


def test_bench_takes_dynamic_dimensions(lanewise):
    text = lanewise("bench", DIGITS / "model.onnx", "--dim", "batch=3", "--seconds", 0).stdout
    assert "uint8[3, 64]" in text and "median" in text
    assert "batch" in lanewise("bench", DIGITS / "model.onnx", "--dim", "n=3", status=2).stderr


def test_compare_gives_each_output_s_error_under_the_fast_precision(lanewise, save_model, tmp_path):
    random = np.random.default_rng(0)
    weights = numpy_helper.from_array(random.standard_normal((64, 64), np.float32))
    nodes = [
        helper.make_node("Constant", [], ["w"], value=weights),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
        helper.make_node("Neg", ["x"], ["z"]),
    ]
    model = save_model(nodes, outputs=("y", "z"))
    x = random.standard_normal((3, 64), np.float32)
    x[2, 0] = np.inf
    np.save(tmp_path / "x.npy", x)
    given = (model, "-i", tmp_path / "x.npy")
    for precision in ("exact", "fast"):
        lanewise("run", *given, "--precision", precision, "-o", tmp_path / precision)
    exact, fast = (np.load(tmp_path / name / "y.npy")[:2] for name in ("exact", "fast"))

    report = json.loads(lanewise("compare", *given, "--seconds", 0, "--json").stdout)
    y, z = report["outputs"]
    error = np.linalg.norm(fast - exact) / np.linalg.norm(exact)
    assert 0 < y["relative_error"] == pytest.approx(error, rel=1e-4)
    assert y["largest_difference"] == pytest.approx(np.abs(fast - exact).max())
    assert y["non_finite_differences"] == 64
    assert (z["name"], z["relative_error"], z["non_finite_differences"]) == ("z", 0, 0)
    assert report["speedup"] == report["exact"]["median_seconds"] / report["fast"]["median_seconds"]
    text = lanewise("compare", *given, "--seconds", 0).stdout
    assert "speed-up: " in text and f"output y: relative error {error:.1e}" in text
    assert "exact or fast" in lanewise("info", "--precision", "quick", status=2).stderr


def test_test_fails_a_wrong_result_and_honours_data_json(lanewise, save_model, tmp_path):
    data = tmp_path / "suite/case/test_data_set_0"
    data.mkdir(parents=True)
    assert "no test case" in lanewise("test", data, status=1).stderr
    shutil.copy(save_model(IDENTITY), data.parent)
    for name, value in (("input_0", 1), ("output_0", 1.01)):
        onnx.save_tensor(numpy_helper.from_array(np.float32([value, np.nan])), data / f"{name}.pb")
    assert lanewise("test", tmp_path / "suite", status=1).stdout.endswith(
        "0 passed, 1 failed, 0 skipped\n"
    )
    (data.parent / "data.json").write_text('{"rtol": 0.1}')
    assert lanewise("test", tmp_path / "suite").stdout.endswith("1 passed, 0 failed, 0 skipped\n")


def save_packed(path, element_type, count, raw):
    tensor = TensorProto(data_type=element_type, dims=[count], raw_data=bytes(raw))
    onnx.save_tensor(tensor, path)
    return path


def test_narrow_types_are_summarised_and_never_go_through_npy(lanewise, save_model, tmp_path):
    floats = save_packed(tmp_path / "f.pb", TensorProto.FLOAT8E5M2, 2, [0x3C, 1])
    model = save_model(IDENTITY, TensorProto.FLOAT8E5M2)
    assert "0x3c 0x01" in lanewise("run", model, "-i", floats).stdout

    model = save_model(IDENTITY, TensorProto.INT4, [11])
    x = save_packed(tmp_path / "x.pb", TensorProto.INT4, 11, [0xF1, 0x87, 0, 0, 0, 0])
    assert lanewise("run", model, "-i", x).stdout == "y: int4[11]\n  1 -1 7 -8 0 0 0 0 0 0 ...\n"
    refusal = lanewise("run", model, "-i", x, "-o", tmp_path / "out", status=1).stderr
    assert "'y' is int4, which .npy cannot hold" in refusal and not (tmp_path / "out").exists()
    np.save(tmp_path / "x.npy", np.ones(11, np.int64))
    assert "only a .pb" in lanewise("run", model, "-i", tmp_path / "x.npy", status=1).stderr
    assert "int4[11]" in lanewise("bench", model, "--seconds", 0).stdout


@pytest.mark.parametrize(
    ("element_type", "given", "expected", "difference"),
    [
        (TensorProto.UINT4, [0x21, 0x03], [0x21, 0xF3], None),
        (TensorProto.UINT4, [0x21, 0x03], [0x21, 0x04], "element 2 is 3, expected 4"),
        (TensorProto.FLOAT8E5M2, [0, 1, 0x7F], [0, 1, 0x7F], None),
        (TensorProto.FLOAT8E5M2, [0, 1, 2], [0x80, 1, 2], "element 0 is 0x00, expected 0x80"),
    ],
)
def test_test_compares_narrow_types_by_their_bits(
    lanewise, save_model, tmp_path, element_type, given, expected, difference
):
    data = tmp_path / "case/test_data_set_0"
    data.mkdir(parents=True)
    shutil.copy(save_model(IDENTITY, element_type), data.parent)
    save_packed(data / "input_0.pb", element_type, 3, given)
    save_packed(data / "output_0.pb", element_type, 3, expected)
    text = lanewise("test", data.parent, status=1 if difference else 0).stdout
    assert (difference or "1 passed") in text
