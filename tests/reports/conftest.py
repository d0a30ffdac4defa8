import sys

import pytest

import fractal_engine as fe


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def fresh_registry():
    fe.discover.cache_clear()
    yield
    fe.discover.cache_clear()
