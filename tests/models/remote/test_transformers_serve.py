"""A real `transformers serve`, which ignores `logprobs`. Its model is planted to write "A" and stop."""

import json
import sys

import pytest
import torch

import anyorder as ao
from anyorder.models.request import Question, Request
from tests.support import tiny
from tests.support.data import rows
from tests.support.serving import free_port, serving

pytestmark = pytest.mark.slow


def save_a_model_that_writes_a(folder):
    """With its layers silenced, each token depends on the one before it alone."""
    module, tokens = tiny.save(folder, "llama"), tiny.tokenizer()
    chain = tokens.convert_tokens_to_ids(["<|assistant|>", "A", "</s>"])
    with torch.no_grad():
        for name, weights in module.named_parameters():
            weights.fill_("norm" in name)
        for k in range(2):
            module.model.embed_tokens.weight[chain[k], k] = 1
            module.lm_head.weight[chain[k + 1], k] = 10
    module.save_pretrained(folder)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("model"), free_port()
    save_a_model_that_writes_a(folder)
    flags = ["serve", folder, "--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    url = f"http://127.0.0.1:{port}"
    with serving(
        [sys.executable, "-m", "transformers.cli.transformers", *flags], f"{url}/health", folder / "log"
    ):
        yield folder, url


def test_evaluate_finds_the_planted_bias_with_no_special_flags(cli, server):
    ao.write_decisions(rows(4, 2), "pairs.jsonl")
    done = cli("evaluate", "pairs.jsonl", "--model", f"openai:{server[0]}", "--base-url", server[1], "--json")
    raw, fast = (json.loads(done.out)["methods"][name] for name in ("raw", "fast"))
    assert (done.code, "share of the votes" in done.err) == (0, True)
    assert (raw["flip_rate"] > 0.4, raw["noise_floor"], raw["failed"], fast["flip_rate"]) == (True, 0, 0, 0)


def test_a_prompt_past_the_context_names_its_row(server):
    pytest.importorskip("transformers", "5.27")  # the server of 5.23 answers it
    model = ao.load_model(f"openai:{server[0]}", base_url=server[1], cache=False)
    with pytest.warns(ao.AnyOrderWarning), pytest.raises(ao.ModelError, match="too long for the model"):
        ao.Decider(model, "raw").choose("Which? " * 600, ["x", "y"])


def test_system_one_keeps_to_its_64_questions(server):
    model, answered = ao.load_model(f"systemone:{server[0]}", base_url=server[1], cache=False), []
    body = {"type": "choice", "instructions": "?"}
    questions = [Question("x", body | {"criteria": {"a": None, str(k): None}}) for k in range(65)]
    model.send([Request((), question=each) for each in questions], lambda index, _: answered.append(index))
    # The probe, a refusal, 64 and 1, and the probe again.
    assert (sorted(answered), model.usage.calls) == (list(range(65)), 5)
