"""8-bit linear layers, against the float layers that they replace."""

import os
import subprocess
import sys

import pytest
import torch

import anyorder as ao
from anyorder.models.local.engine import int8
from anyorder.models.local.model import LocalModel
from anyorder.models.spec import ModelSpec
from tests.support import tiny
from tests.support.families import FAMILIES, PROMPTS, gap, load

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="int8 needs an x86 CPU"
)


def layer_and_inputs(dtype=torch.float32, width=256):
    torch.manual_seed(0)
    linear = torch.nn.Linear(width, 96).requires_grad_(False)
    x = torch.randn(1, 40, width)
    # As in language models: one channel is huge, and the weights make little of it.
    x[..., 5] *= 100
    linear.weight[:, 5] /= 100
    return linear.to(dtype), x.to(dtype)


def relative_error(linear, x):
    exact = torch.nn.functional.linear(x.float(), linear.weight.float(), linear.bias.float())
    return float((int8.Int8Linear(linear, int8.Quantiser())(x) - exact).std() / exact.std())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_rotation_keeps_an_outlier_from_swamping_the_other_inputs(monkeypatch, dtype):
    rotated = relative_error(*layer_and_inputs(dtype))
    monkeypatch.setattr(int8, "_BLOCK", 1)
    assert rotated < 0.07 < relative_error(*layer_and_inputs(dtype)) / 2


def test_a_width_that_no_block_divides():
    linear, x = layer_and_inputs(width=33)
    assert relative_error(linear, x.clamp(-3, 3)) < 0.03


def test_a_tokens_result_does_not_depend_on_its_neighbours():
    linear, x = layer_and_inputs()
    layer = int8.Int8Linear(linear, int8.Quantiser())
    louder = torch.cat([x[:, :1], 1000 * x[:, 1:-1], 0 * x[:, -1:]], dim=1)
    assert torch.equal(layer(x)[0, 0], layer(louder)[0, 0])
    assert torch.equal(layer(louder)[0, -1], linear.bias)


@pytest.mark.parametrize("family", ["llama with biases", "qwen3", "gemma3"])
def test_a_model_stays_close_and_on_the_trie(tmp_path, family):
    model_type, settings, _ = FAMILIES[family]
    module = tiny.save(tmp_path, model_type, **settings)
    model = load(tmp_path, dtype="int8")
    assert (model.info.precision.split()[0], model.info.engine) == ("int8", "trie")
    assert 0 < gap(model, module, PROMPTS, ["A", "B"]) < 0.3


def test_it_has_a_cache_key_of_its_own(tmp_path):
    tiny.save(tmp_path, "llama")
    keys = {
        LocalModel(ModelSpec(str(tmp_path), dtype, "cpu")).identity.fingerprint for dtype in ("auto", "int8")
    }
    assert len(keys) == 2


def test_a_model_that_it_spoils_is_refused_at_load(tmp_path, monkeypatch):
    """Both engines would agree on the spoiled values, so only the float model can show the fault."""
    tiny.save(tmp_path, "llama")
    monkeypatch.setattr(int8, "_INPUT_RANGE", 0.7)
    with pytest.raises(ao.ModelError, match=r"too coarse .* moved \d\d% of the probability"):
        load(tmp_path, dtype="int8")


@pytest.mark.parametrize("family", ["gpt2", "mixtral"])
def test_a_model_whose_weights_lie_elsewhere_is_refused(tmp_path, family):
    model_type, settings, _ = FAMILIES[family]
    tiny.save(tmp_path, model_type, **settings)
    with pytest.raises(ao.ModelError, match="needs a dense causal model"):
        load(tmp_path, dtype="int8")


def test_it_is_refused_on_a_gpu_and_where_the_operator_is_wrong(monkeypatch):
    with pytest.raises(ao.ModelError, match="CPUs only"):
        int8.check_supported(torch.device("cuda"))
    monkeypatch.setattr(int8._Weights, "times", lambda self, x, dtype: torch.zeros(len(x), 64))
    monkeypatch.setattr(int8, "weight_range", int8.weight_range.__wrapped__)
    with pytest.raises(ao.ModelError, match="needs an x86 CPU"):
        int8.check_supported(torch.device("cpu"))


@pytest.mark.slow
def test_without_vnni_the_weights_take_a_range_that_cannot_overflow():
    program = (
        "import torch; from anyorder.models.local.engine import int8\n"
        "linear = torch.nn.Linear(255, 32, bias=False).requires_grad_(False); linear.weight.fill_(1)\n"
        "y = int8.Int8Linear(linear, int8.Quantiser())(torch.ones(1, 8, 255))\n"
        "print(int8.weight_range(), float(y.mean()))"
    )
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=120).split()
    assert (int(printed[0]), float(printed[1])) == (63, pytest.approx(255, rel=0.01))
