"""What a GPU does differently, as far as a CPU can show it. With CUDA, test_architectures runs the rest."""

import pytest
import torch

import anyorder as ao
from anyorder.models.local import hardware
from anyorder.models.local.engine import kernels, scoring
from anyorder.models.local.engine.trie import Trie
from anyorder.models.request import Request
from tests.support import lettered, tiny
from tests.support.asking import labelled
from tests.support.data import row
from tests.support.families import gap, load

CUDA = torch.device("cuda")
MANY = [Request.of(f"{k // 4} one two three: A. {k % 4} B. {k * 7}") for k in range(24)]


def test_cudas_packs_and_blocks_with_values_that_arrive_late(tmp_path, monkeypatch):
    class Late(scoring.Download):
        def has_arrived(self):
            return False

    pack, block = hardware.pack_size(CUDA, in_blocks=True), hardware.block_size(CUDA)
    monkeypatch.setattr(hardware, "pack_size", lambda *args, **kwargs: pack // 32)
    monkeypatch.setattr(hardware, "block_size", lambda device: block // 4)
    monkeypatch.setattr(scoring, "Download", Late)
    module = tiny.save(tmp_path, "llama")
    model, progress = load(tmp_path), []
    model.send(labelled(MANY, ["A"]), lambda *_: progress.append(model.tokens_computed))
    assert set(progress) == {model.tokens_computed}, "the host waited for a pack before the last was queued"
    assert model.tokens_computed > pack // 32
    assert gap(model.fresh(), module, MANY, ["A", "B"]) < 1e-4


@pytest.mark.filterwarnings("ignore:Label mass is low")
@pytest.mark.parametrize("sharpness", [1, 30])
def test_one_question_with_fast_takes_one_pass_and_gets_the_same_answer(tmp_path, monkeypatch, sharpness):
    module = tiny.save(tmp_path, "llama")
    module.lm_head.weight.data *= sharpness
    lettered.read_any_mass(monkeypatch)
    module.save_pretrained(tmp_path)
    results = []
    for prompts in (1, hardware.prompts_per_pass(CUDA)):
        monkeypatch.setattr(hardware, "prompts_per_pass", lambda device, prompts=prompts: prompts)
        model, passes = load(tmp_path), []
        monkeypatch.setattr(scoring, "Trie", counted(Trie, passes))
        [answer] = ao.Decider(model, "fast").decide([row(["w", "x", "y", "z"])])
        results.append((answer, len(passes)))
    (stepwise, rounds), (at_once, passes) = results
    assert (passes, rounds) == (1, stepwise.reads // 2)
    assert (at_once.choice, at_once.reads) == (stepwise.choice, stepwise.reads)
    assert (stepwise.reads == 8) == (sharpness == 1), "one case should stop early, and one not"
    assert at_once.probabilities == pytest.approx(stepwise.probabilities, abs=1e-4)


@pytest.mark.parametrize("family", ["llama", "mistral", "ministral3", "qwen2", "qwen3", "smollm3", "granite"])
@pytest.mark.slow
def test_fused_norms_and_mlps_give_the_familys_own_values(tmp_path, monkeypatch, family):
    monkeypatch.setattr(hardware, "has_fused_norm", lambda device: True)
    module = tiny.save(tmp_path, family, rms_norm_eps=0.01, max_position_embeddings=262144)
    model = load(tmp_path)
    assert {kernels.RMSNorm, kernels.SwiGLU} <= set(map(type, model.backend._runner.module.modules()))
    assert gap(model, module, MANY[:6], ["A", "B"]) < 1e-4


def counted(function, calls):
    return lambda *args: calls.append(args) or function(*args)
