import json

import pytest

import anyorder as ao


@pytest.fixture
def load(tmp_path):
    """Loads bytes, text, or a list of records as JSON Lines, from a file whose name says nothing."""

    def call(content, saved_as="utf-8", **options):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / "rows").write_bytes(content if isinstance(content, bytes) else content.encode(saved_as))
        return ao.load_decisions(tmp_path / "rows", **options)

    return call
