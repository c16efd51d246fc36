"""The README's example. It needs the checkout, which the tests in tests/python must not."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    exec(code, {})
    assert re.fullmatch(r"\[\d( \d){4}\]\n", capsys.readouterr().out)
