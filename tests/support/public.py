"""The public data sets in ../shared."""


def question_files(shared):
    """The JSON files of questions with options. A file of rubrics lies among them."""
    return [file for file in (shared / "choices").glob("*.json*") if "rubrics" not in file.name]
