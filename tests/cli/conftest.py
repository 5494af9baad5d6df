import pytest

from anyorder.cli.flags import ModelFlags


@pytest.fixture
def plant(monkeypatch):
    """Makes every --model this reader."""
    return lambda reader: monkeypatch.setattr(ModelFlags, "load", lambda self, name: reader)
