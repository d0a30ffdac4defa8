import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
from typer.testing import CliRunner

import fractal_engine as fe
import toys
from fractal_control import Saturating
from fractal_engine.cli import app
from fractal_estimators import Lyapunov, Objective
from report_parts import FORMULA, MARKUP, Failing, Page, Parabola, logistic, stored, svg_texts


def fractal(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    studies = {
        "chaos": (logistic(4.0), Lyapunov(steps=2000)),
        MARKUP: (logistic(gamma=0.5), Parabola()),
        FORMULA: (logistic(gamma=0.8), Parabola("fractal")),
        "nul\0 größe": (logistic(gamma=0.8).replace(system=Saturating()), Objective()),
        "unlucky": (logistic(), Failing()),
    }
    return stored(tmp_path_factory.mktemp("stores") / "a.h5", studies).path


@pytest.fixture
def store(original, folder):
    return Path(shutil.copy(original, folder / "a run.h5"))


def test_the_page_leads_with_verdicts_and_holds_everything_as_typed(store):
    done = fractal(store)
    assert (done.exit_code, done.stdout, done.stderr) == (0, f"{store.with_suffix('.html')}\n", "")
    page = Page("a run.html")
    order = [
        f"Findings {FORMULA} fractal It is so.",
        "chaos Nearby paths part faster than γ = 0.9",
        "unlucky failed",
        "<i>no luck</i>",
        "Settings",
        f"{MARKUP} gamma 0.5",
        "Tables",
        r"nul\x00 größe",
    ]
    assert re.search(".*".join(map(re.escape, order)), page.text)
    assert {f"(a) {MARKUP}", f"(b) {FORMULA}"} <= set(page.figures[1])

    assert not {"i", "script", "iframe", "object"} & {tag for tag, _ in page.tags}
    links = [found[name] for _, found in page.tags for name in ("src", "href") if name in found]
    anchors = {f"#{found['id']}" for _, found in page.tags if "id" in found}
    assert all(link.startswith("data:") or link in anchors for link in links)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_chromium_shows_every_figure_within_a_narrow_window(store, folder):
    fe.report(store).save("page.html")
    (folder / "probe.html").write_text(
        """<iframe src="page.html" width="380" onload="
            const page = this.contentDocument, root = page.documentElement;
            const drawn = [...page.images].filter(image => image.naturalWidth > 100).length;
            document.body.textContent = `${drawn} of ${page.images.length} drawn, ` +
                `${root.scrollWidth - root.clientWidth} too wide, ` +
                page.querySelector('#findings a').innerText;
        "></iframe>"""
    )
    quiet = "gpu", "quic", "background-networking", "component-update", "sync"
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{part}" for part in quiet)]
    command += [f"--user-data-dir={folder / 'profile'}", "--allow-file-access-from-files"]
    command += ["--no-sandbox"] * (os.geteuid() == 0)
    command += ["--dump-dom", (folder / "probe.html").as_uri()]
    seen = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert f"2 of 2 drawn, 0 too wide, {FORMULA}" in seen.stdout


def test_export_writes_each_format_and_no_formula(store, folder):
    assert fractal(store, "--estimator", "parabola", "--export", "out/put").exit_code == 0
    files = {path.suffix: path for path in (folder / "out/put").glob("parabola.*")}
    assert files[".png"].read_bytes().startswith(b"\x89PNG")
    assert files[".pdf"].read_bytes().startswith(b"%PDF")
    assert f"(a) {MARKUP}" in svg_texts(files[".svg"].read_bytes())
    with files[".csv"].open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["study"], row["gamma"], row["top"]) for row in csv.DictReader(file)]
    assert rows == [(MARKUP, "0.5", "-0.5"), (f"'{FORMULA}", "0.8", "-0.8")]


def test_exported_names_stay_in_the_folder_and_apart(store, folder):
    @attrs.frozen
    class Namesakes(fe.Analysis):
        def analyse(self, store):
            return [fe.Table(title, {"a": [1]}) for title in ("../x", "X", "x 2", "", "é" * 300)]

    written = fe.report(store, analyses=[Namesakes()]).export("out")
    assert len(list((folder / "out").iterdir())) == len(written) == 5


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (["--system", "Saturating"], ["nul"]),
        (["--estimator", "Lyapunov", "--estimator", "Objective"], ["chaos", "nul"]),
        (["--where", "gamma=8e-1", "--system", "logistic"], [FORMULA]),
        (["--where", "theta=4"], ["chaos"]),
        (["--study", "ch*", "--study", MARKUP], ["chaos", MARKUP]),
    ],
)
def test_studies_are_selected(store, options, kept):
    assert fractal(store, "--analysis", "tables", *options).exit_code == 0
    text = Page("a run.html").text
    assert [name for name in ("chaos", MARKUP, FORMULA, "nul") if name in text] == kept


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--system", "Hopper"], "no study is selected; system is Logistic or Saturating"),
        (["--where", "gama=1"], "none has a setting 'gama'"),
        (["--where", "gamma"], "--where takes NAME=VALUE"),
        (["--analysis", "Nothing"], "no analysis is named 'Nothing'"),
        (["--set", "a=1"], "--set needs one --analysis"),
        (["--format", "png"], "--format needs --export"),
        (["--export", "out", "--format", "png,gif"], "not 'gif'"),
        (["-o", "a run.h5"], "is a store"),
        (["-o", "study.py"], "must end in .html"),
        (["-o", "."], "is not a file"),
        (["-o", "a run.h5/page.html", "--analysis", "Tables"], "cannot write"),
        (["a run.h5"], "is given twice"),
        (["absent.h5"], "there is no store at absent.h5"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(store, original, folder, options, cause):
    done = fractal(store, *options)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
    assert list(folder.iterdir()) == [store]
    assert store.read_bytes() == original.read_bytes()


def test_no_page_replaces_a_store_or_a_page_of_the_users_own(store, original, folder):
    disguised = Path(shutil.copy(store, "store.html"))
    (folder / "link.html").symlink_to(store)
    (folder / "first.html.parts").mkdir()
    assert "is a store" in fractal(disguised).stderr
    for name in "store.html", "link.html", "first.html":
        with pytest.raises(fe.InputError, match="is a store"):
            fe.report(store, analyses=[]).save(name)
    with pytest.raises(fe.InputError, match="is a store"):
        fe.Table("", {}).save(store)
    assert store.read_bytes() == disguised.read_bytes() == original.read_bytes()

    notes = folder / "a run.html"
    notes.write_text("my notes")
    assert "is not a report" in fractal(store).stderr
    assert notes.read_text() == "my notes"
    assert fractal(store, "-o", notes, "--analysis", "Tables").exit_code == 0
    assert fractal(store, "--analysis", "Tables").exit_code == 0


PLUGIN = """
import attrs
import fractal_engine as fe

class Broken(fe.Analysis):
    def analyse(self, store):
        print("chatter")
        yield fe.Finding("Said before the fault.")
        yield fe.Figure("Undrawable", lambda figure: 1 / 0)
        yield "a string"

@attrs.frozen
class Counting(fe.Analysis):
    times: int

    def analyse(self, store):
        return fe.Finding(f"Counted {self.times * len(store)}.")

@fe.hookimpl
def fractal_plugins():
    return [Broken, Counting]
"""


@pytest.mark.usefixtures("fresh_registry")
def test_an_installed_analysis_can_be_named_and_a_broken_one_costs_only_its_part(store, folder):
    toys.install(folder, "more_analyses", PLUGIN)
    sys.path.insert(0, str(folder))
    done = fractal(store, "--study", "chaos")
    assert (done.exit_code, done.stdout) == (1, f"{folder / 'a run.html'}\n")
    page = Page("a run.html")
    assert len(page.figures) == 1
    assert "Said before the fault." in page.text
    assert "Counted" not in page.text
    for text in page.text, done.stderr:
        assert "analysis Broken failed: analyse must yield fe.Finding" in text
        assert re.search(r"figure 'Undrawable' failed: \S+:\d+: ZeroDivisionError", text)

    assert "Counting needs --set times=VALUE" in fractal(store, "--analysis", "counting").stderr
    assert fractal(store, "--analysis", "counting", "--set", "times=3").exit_code == 0
    assert "Counted 12." in Page("a run.html").text


def test_stores_are_compared_study_by_study(folder):
    for side, gamma in ("old", 0.5), ("new", 0.75):
        (folder / side).mkdir()
        studies = {name: (logistic(gamma=gamma), Parabola()) for name in "ab"}
        stored(f"{side}/run.h5", studies | {"c": (logistic(), Failing())})
    made = fe.report("old/run.h5", "new/run.h5")
    [table] = made.tables
    assert table.rows == [
        (study, f"{side}/run.h5", -gamma, gamma)
        for study in "ab"
        for side, gamma in (("old", 0.5), ("new", 0.75))
    ]
    assert list(made.store.failed) == ["old/run.h5: c", "new/run.h5: c"]
    assert list(made.store.select(gamma=0.75)) == ["new/run.h5: a", "new/run.h5: b"]
    [axes] = made.figures[0].plot().axes
    assert [line.get_xdata().tolist() for line in axes.lines] == [[-0.5, -0.5], [-0.75, -0.75]]

    done = fractal("old/run.h5", "new/run.h5", "--study", "a", "--analysis", "Tables")
    assert done.stdout == f"{folder / 'old' / 'comparison.html'}\n"


def test_a_store_in_which_all_failed_still_has_a_page():
    stored("lost.h5", {"unlucky": (logistic(), Failing())})
    assert fractal("lost.h5").exit_code == 0
    assert "0 studies 1 study failed" in Page("lost.html").text


def test_discovery_and_tables_load_no_matplotlib(store):
    script = (
        "import sys, fractal_engine as fe; fe.discover();"
        f"assert fe.report({str(store)!r}).figures;"
        "assert not {'matplotlib', 'pandas', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
