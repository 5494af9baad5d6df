"""`anyorder augment`."""

import sys
from pathlib import Path
from typing import Literal

from anyorder.cli.flags import FILE_DEFAULTS, FileFlags, InputFile, NoDetect, OutputFile, first_typed
from anyorder.cli.output import binary_output, checked_output
from anyorder.errors import DataError, check_count
from anyorder.formatting import counted
from anyorder.reports.progress import say


def augment(
    file: InputFile,
    /,
    *,
    orders: Literal["given", "shuffle", "rotations", "permutations"] = "shuffle",
    seed: int = 0,
    format: Literal["jsonl", "json", "csv", "tsv", "xlsx", "parquet", "messages", "input"] | None = None,
    output: OutputFile = None,
    overwrite: bool = False,
    layout: Literal["text_first", "menu_first"] | None = None,
    prompt: Path | None = None,
    policy: Path | None = None,
    no_detect: NoDetect = False,
    file_flags: FileFlags = FILE_DEFAULTS,
) -> None:
    """Write questions again with their options reordered, for training. Needs no model.

    Args:
        file: A file or folder of questions; - reads standard input.
        orders: One shuffle of each row, all its rotations or permutations, or the order given (to convert).
        seed: Seeds the shuffles, with each row's id.
        format: messages is chats for fine-tuning; input is the file's own layout. Default: what the
            output's name ends in, or jsonl.
        output: Write here, once every row is done, in place of standard output. A name ending in .gz is
            compressed.
        overwrite: Let the output replace the input.
        layout: For --format messages: whether the text or the options come first, as in evaluate.
        prompt: For --format messages: a file with your own prompt template, as in evaluate.
        policy: For --format messages: a policy.json, whose prompt, question and menu the chats then have.
    """
    from anyorder.choices.augment.messages import rules_for_chats
    from anyorder.choices.augment.stream import Augmenter
    from anyorder.choices.datasets.writing import format_of

    check_count("seed", seed, least=0)
    if (layout or prompt or policy) and format != "messages":
        raise DataError("--layout, --prompt and --policy apply only to chats.", "add --format messages.")
    if policy and (flag := first_typed("layout", "prompt")):
        raise DataError("The policy has its own prompt.", f"drop {flag}.")
    output = checked_output(output, file_flags.labels, prompt, policy, source=file, overwrite=overwrite)
    rules = rules_for_chats(policy, layout, prompt)
    source, detect = file_flags.open(file, rules), rules.settings.detect and not no_detect
    work = Augmenter(source, orders, seed, detect, format or format_of(output), rules)
    if work.form.kind in ("xlsx", "parquet") and output is None and sys.stdout.isatty():
        raise DataError(f"A terminal cannot show {work.form.kind}.", "name a file with -o.")
    with binary_output(output) as sink:
        work.write(sink)
    skipped = f" Skipped {len(source.skipped):,}." if source.skipped else ""
    say(f"Wrote {counted(work.written, 'row')} from {work.read:,}.{skipped}")
