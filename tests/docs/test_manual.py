import re
from pathlib import Path

import pytest

import fractal_engine as fe
import pages
from fractal_engine.cli import COMMANDS
from fractal_engine.testing import CHECKS
from installing import ROOT, python

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if {"python", "sh"} & dict(pages.blocks(page)).keys()]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_on_a_page_run(page, tmp_path):
    python(pages.__file__, page, folder=tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("```python\nx = 1\n```\n\n```python\nassert x == 2\n```\n", r'page.md", line 6'),
        ("```sh\nfractal plugins Nothing\n```\n", "exit status 2"),
        ("```sh\nfractal run FILE [--colour C]\n```\n", "no option {'--colour'}"),
    ],
)
def test_a_broken_example_is_noticed(text, message, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=message):
        python(pages.__file__, "page.md", folder=tmp_path)


def test_the_site_builds_with_no_broken_link_and_no_page_left_out(tmp_path):
    python("-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path, folder=ROOT)
    assert len(list(tmp_path.glob("*/index.html"))) == len(list(DOCS.glob("*.md"))) - 1


def test_the_links_in_the_readme_lead_somewhere():
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", PAGES[0].read_text(encoding="utf-8"))
    assert [target for target in targets if not Path(ROOT, target).exists()] == []


def test_the_reference_leaves_out_no_name_command_or_check():
    api, commands, plugins = (
        (DOCS / name).read_text(encoding="utf-8")
        for name in ("python-api.md", "command-line.md", "plugins.md")
    )
    assert set(re.findall(r"`fe\.(\w+)", api)) == set(fe.__all__)
    assert [each.__name__ for each in COMMANDS if f"fractal {each.__name__}" not in commands] == []
    assert [name for name, _, _ in CHECKS if name not in plugins] == []
