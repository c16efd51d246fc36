"""The pages that are generated, or that repeat a program."""

import re
from pathlib import Path

from devtools import operator_table, type_histories

ROOT = Path(__file__).parents[2]


def test_the_operator_table_is_current(lanewise):
    expected = operator_table.render(lanewise("ops", "--json").stdout)
    assert operator_table.PAGE.read_text() == expected, "run `tools/dev operators`"


def test_the_type_histories_are_current():
    assert type_histories.HEADER.read_text() == type_histories.render(), "run `tools/dev operators`"


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
