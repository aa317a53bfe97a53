"""The book in theory/ stays in step with the rules and the tests."""

import re
from pathlib import Path

import pytest

from divcheck.symbolic import bounds, estimability, rates, theorems

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "theory").glob("*.md"))
RULES = [
    *theorems.PROXIMAL,
    *theorems.ALPHA_DIVERGENCE,
    *theorems.WASSERSTEIN,
    *theorems.ENVELOPE,
    *estimability.PROXIMAL,
    *estimability.ENVELOPE,
    *estimability.EXPECTATION,
    *rates.RULES,
    *bounds.RULES,
]


def test_every_rule_is_on_the_page_that_it_names():
    for rule in RULES:
        text = (ROOT / "theory" / f"{rule.page}.md").read_text(encoding="utf-8")
        assert f"| {rule.name} |" in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_listed_and_points_to_what_exists(page):
    text = page.read_text(encoding="utf-8")
    contents = (page.parent / "README.md").read_text(encoding="utf-8")
    assert page.name == "README.md" or f"({page.name})" in contents
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists()
    for path, test in re.findall(r"`((?:tests|divcheck)/[\w/]+\.py)(?:::(\w+))?`", text):
        assert f"def {test}" in (ROOT / path).read_text(encoding="utf-8")
