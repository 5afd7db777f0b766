"""Runs each test in its own directory, so that database paths can be relative."""

import pytest


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
