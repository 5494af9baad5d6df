"""What the numbers of a label column stand for, where the file itself says so."""

import json
from contextlib import suppress

from anyorder.choices.datasets.answers import whole_text
from anyorder.choices.datasets.layout import PartLayout
from anyorder.errors import DataError


def names_of_numbers(layout: PartLayout, column: str) -> dict[str, str]:
    """From the ClassLabel that Hugging Face stores in Parquet, or from a column such as `label_text`."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        features = json.loads(layout.part.form.schema.metadata[b"huggingface"])["info"]["features"]
        return {str(number): str(name) for number, name in enumerate(features[column]["names"])}
    names: dict[str, str] = {}
    for _, record in layout.part.records():
        with suppress(DataError):
            if isinstance(record, dict) and record.get(column) is not None:
                name = record.get(f"{column}_text") or record.get(f"{column}_name")
                if name and names.setdefault(whole_text(record[column]).strip(), str(name)) != str(name):
                    return {}
    return names
