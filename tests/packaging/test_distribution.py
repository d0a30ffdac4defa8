"""What users install: a wheel built from the sdist, and a git URL."""

import importlib.metadata
import shutil
import subprocess
import tarfile
import tomllib

import pytest
import yaml

import fractal_engine as fe
from installing import ROOT, environment, install, python

FOLDERS = "fractal_engine", "plugins", "scenarios"
FILES = "pyproject.toml", "README.md", "LICENSE", "CITATION.cff", ".gitignore"
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["mujoco", "torch", "stable_baselines3", "pandas", "pytest"]))
"""


def files_under(folder):
    """Through links, as a wheel has them."""
    found = set()
    for path in folder.iterdir():
        if path.is_file():
            found.add(path.name)
        elif path.name != "__pycache__":
            found |= {f"{path.name}/{name}" for name in files_under(path)}
    return found


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    caches = shutil.ignore_patterns("__pycache__")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, checkout / name, symlinks=True, ignore=caches)
    for name in FILES:
        shutil.copy(ROOT / name, checkout)
    return checkout


@pytest.fixture(scope="module")
def unpacked(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    python("-m", "hatchling", "build", "-t", "sdist", "-d", folder, folder=checkout)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    return folder / sdist.name.removesuffix(".tar.gz")


@pytest.fixture(scope="module")
def site(unpacked, tmp_path_factory):
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("wheel")
    python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, folder=unpacked)
    install(site, *folder.glob("*.whl"))
    return site


def assert_whole_and_typed(site, checkout):
    packages = [checkout / "fractal_engine", *(checkout / "plugins").iterdir()]
    installed = {path.name for path in site.iterdir() if path.is_dir()} - {"bin", "__pycache__"}
    (metadata,) = site.glob("*.dist-info")
    assert installed == {metadata.name, *(package.name for package in packages)}
    for package in packages:
        assert files_under(site / package.name) == files_under(package)
        assert (site / package.name / "py.typed").exists()
    assert (site / "fractal_scenarios/files/paper.py").exists()
    assert (metadata / "licenses/LICENSE").read_text().startswith("MIT License")
    assert importlib.metadata.Distribution.at(metadata).metadata["License-Expression"] == "MIT"


def test_the_sdist_holds_the_sources(unpacked, checkout):
    assert files_under(unpacked) == files_under(checkout) | {"PKG-INFO"}


def test_the_wheel_holds_every_package_whole(site, checkout):
    assert_whole_and_typed(site, checkout)


def test_so_does_an_install_from_a_git_url(checkout, tmp_path):
    repository = shutil.copytree(checkout, tmp_path / "repository", symlinks=True)
    settings = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=0"
    for command in ["init"], ["add", "."], ["commit", "--no-verify", "-m", "All"]:
        subprocess.run(["git", *settings, *command], cwd=repository, check=True)
    install(tmp_path / "site", f"git+{repository.as_uri()}")
    assert_whole_and_typed(tmp_path / "site", checkout)


def test_with_no_extras_one_command_runs_the_paper_in_any_folder(site, tmp_path):
    (site / "sitecustomize.py").write_text(WITHOUT_EXTRAS)
    where = "import fractal_engine as fe; print(fe.__file__, fe.discover().scenarios['paper'])"
    where += "; assert not fe.discover().problems"
    assert python("-c", where, folder=tmp_path, site=site).count(str(site)) == 2
    command = [site / "bin/fractal", "run", "paper"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(site), capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    assert "Figure 5 (the hopper) is skipped" in done.stderr
    store = fe.open(tmp_path / "paper.h5")
    assert {name[:8] for name in store} >= {f"Figure {number}" for number in (2, 3, 4, 6, 7)}
    assert not store.unfinished


def test_the_citation_is_of_this_version_and_credits_the_paper():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
    assert citation["references"][0]["title"] == "Fractal Landscapes in Policy Optimization"
