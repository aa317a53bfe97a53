"""The manual's examples run, its links lead somewhere, and the notebooks execute."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("theory/*.md")])
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def name(path):
    return str(path.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("divcheck ")]


EXAMPLES = [page for page in PAGES if blocks(page, "python") or commands(page)]


# The PyTorch recipe has a test of its own.
@pytest.mark.parametrize("page", [p for p in EXAMPLES if p.name != "pytorch.md"], ids=name)
def test_examples_run(page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        # Not the page's own path, or `inspect` would read its prose as the block's source.
        exec(compile(block, f"<{name(page)}>", "exec"), namespace)
    plt.close("all")
    for arguments in commands(page):
        status, _, err = run(*arguments)
        assert status == 0, f"divcheck {shlex.join(arguments)}: {err}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_notebook_shows_figures_and_runs_at_small_size(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert any("image/png" in out.get("data", {}) for cell in cells for out in cell.outputs)
    assert cells[0].source.strip() == "SMALL = False"
    cells[0].source = "SMALL = True"
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
