import pytest


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("reflection_guard.llm.providers.FIRST_DELAY", 0.001)
