import pytest

import anyorder as ao
from tests.support import jsonl


@pytest.fixture
def load(tmp_path):
    """Loads bytes, text, or a list of records as JSON Lines, from a file whose name says nothing."""

    def call(content, saved_as="utf-8", **options):
        if isinstance(content, list):
            content = jsonl.dumps(content)
        (tmp_path / "rows").write_bytes(content if isinstance(content, bytes) else content.encode(saved_as))
        return ao.load_decisions(tmp_path / "rows", **options)

    return call
