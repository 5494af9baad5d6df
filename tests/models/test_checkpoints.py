"""Adapters, image-text models and quantised checkpoints, against their own libraries' forward passes."""

import json
import shutil

import peft
import pytest
import torch
import transformers

import anyorder as ao
from anyorder.models.local.checkpoint import load_encoder
from anyorder.models.local.model import LocalModel
from anyorder.models.request import Request
from anyorder.models.spec import ModelSpec
from tests.support import tiny
from tests.support.families import PROMPTS, gap

# peft remarks on what it saves, and bitsandbytes on the CPU.
pytestmark = pytest.mark.filterwarnings("ignore:::peft", "ignore:::bitsandbytes")


def load(folder):
    return ao.load_model(folder, dtype="float32", device="cpu", cache=False)


def save_adapter(folder, base, *, vocabulary=None, **settings):
    """Returns peft's own model, unmerged."""
    module = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    if vocabulary:
        module.resize_token_embeddings(vocabulary, mean_resizing=False)
    torch.manual_seed(1)
    config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        init_lora_weights=False,
        **{"target_modules": ["q_proj", "down_proj"]} | settings,
    )
    adapted = peft.get_peft_model(module, config).eval()
    for parameter in adapted.parameters():
        if parameter.requires_grad:  # as training would
            parameter.data.add_(torch.randn_like(parameter) * 0.05)
    adapted.save_pretrained(folder, save_embedding_layers=bool(vocabulary))
    return adapted


def edit_adapter(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def base(tmp_path):
    tiny.save(tmp_path / "base", "llama")
    return tmp_path / "base"


@pytest.fixture
def adapter(tmp_path):
    return tmp_path / "adapter"


@pytest.mark.parametrize("settings", [{}, {"use_dora": True}, {"vocabulary": 328}], ids=str)
@pytest.mark.slow
def test_an_adapter_gives_pefts_values_on_the_trie(base, adapter, settings):
    adapted = save_adapter(adapter, base, **settings)
    model = load(adapter)
    assert model.info.engine == "trie"
    assert gap(model, adapted, PROMPTS[:6]) < 1e-4 < 0.05 < gap(load(base), adapted, PROMPTS[:6])


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["lm_head"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["embed_tokens"], "ensure_weight_tying": True, "lora_alpha": 0.5},
        {"modules_to_save": ["lm_head"]},
        {"trainable_token_indices": list(range(30, 90))},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_an_adapter_on_tied_embeddings_gives_pefts_values(base, adapter, settings):
    tiny.save(base, "llama", tie_word_embeddings=True)
    adapted = save_adapter(adapter, base, **settings)
    assert gap(load(adapter), adapted, PROMPTS[:6], ["A", "B"]) < 1e-4


def test_an_adapter_beside_a_whole_model_is_not_applied_again(base, adapter):
    merged = save_adapter(adapter, base).merge_and_unload()
    merged.save_pretrained(adapter)
    tiny.tokenizer().save_pretrained(adapter)
    with pytest.warns(ao.AnyOrderWarning, match="both a whole model and an adapter"):
        assert gap(load(adapter), merged, PROMPTS[:6]) < 1e-4


def test_an_adapter_saved_with_its_bases_config_and_a_template_of_its_own(base, adapter):
    save_adapter(adapter, base)
    shutil.copy(base / "config.json", adapter)
    tiny.tokenizer(template=tiny.TEMPLATE + "<s>").save_pretrained(adapter)
    [length] = load(base).count_tokens([Request.of("hi")])
    counter = load_encoder(str(adapter), trust=False)
    assert (
        load(adapter).count_tokens([Request.of("hi")])
        == counter.count_tokens([Request.of("hi")])
        == [length + 1]
    )


def test_an_adapters_cache_key_follows_its_base_too(base, adapter):
    save_adapter(adapter, base)
    before = LocalModel(ModelSpec(str(adapter)))
    assert before.is_current()
    tiny.save(base, "llama", rms_norm_eps=0.1)
    assert not before.is_current()
    assert LocalModel(ModelSpec(str(adapter))).identity.fingerprint != before.identity.fingerprint


def test_an_adapter_by_hub_id_from_an_earlier_download(base, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    snapshots = {}
    for name, commit in (("base", "a" * 40), ("router", "b" * 40)):
        folder = tmp_path / "hub" / f"models--org--{name}"
        (folder / "refs").mkdir(parents=True)
        (folder / "refs" / "main").write_text(commit)
        snapshots[name] = folder / "snapshots" / commit
    shutil.copytree(base, snapshots["base"])
    adapted = save_adapter(snapshots["router"], base)
    edit_adapter(snapshots["router"], base_model_name_or_path="org/base")
    model = load("org/router")
    assert model.info.revision == f"{'b' * 40}+{'a' * 40}"
    assert gap(model, adapted, PROMPTS[:6]) < 1e-4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_model_name_or_path": "./gone"}, "base model of the adapter .* no folder ./gone"),
        ({"base_model_name_or_path": None}, "names no base model"),
        ({"task_type": "SEQ_CLS"}, "for the task SEQ_CLS"),
        ({"peft_type": "PROMPT_TUNING", "num_virtual_tokens": 8}, "virtual tokens"),
        ({"target_modules": ["q_proj", "v_proj"]}, "do not fit its base model"),
    ],
)
def test_an_adapter_that_cannot_work_is_one_error(base, adapter, changes, message):
    save_adapter(adapter, base)
    edit_adapter(adapter, **changes)
    with pytest.raises(ao.ModelError, match=message):
        load(adapter)


def test_an_image_text_model_answers_text(tmp_path):
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Mistral3Config(
        text_config={"model_type": "mistral", "sliding_window": None, **tiny.BASE},
        vision_config={"model_type": "pixtral", "head_dim": 8, "image_size": 28, **vision},
        image_token_index=319,
    )
    torch.manual_seed(0)
    module = transformers.AutoModelForImageTextToText.from_config(config, attn_implementation="eager").eval()
    for parameter in module.requires_grad_(False).parameters():
        parameter.add_(torch.randn_like(parameter) * 0.15)
    module.save_pretrained(tmp_path)
    tiny.tokenizer(template=None).save_pretrained(tmp_path)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": tiny.TEMPLATE}))
    model = load(tmp_path)
    assert model.info.engine == "trie"
    assert gap(model, module) < 1e-4


@pytest.mark.slow
def test_a_4_bit_checkpoint_records_its_precision_and_takes_an_adapter(base, adapter, tmp_path):
    pytest.importorskip("bitsandbytes")
    tiny.save(base, "llama", hidden_size=64, intermediate_size=64, head_dim=16)  # whole blocks of 64
    settings = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    module = transformers.AutoModelForCausalLM.from_pretrained(base, quantization_config=settings)
    module.save_pretrained(tmp_path / "nf4")
    tiny.tokenizer().save_pretrained(tmp_path / "nf4")
    adapted = save_adapter(adapter, tmp_path / "nf4")
    for folder, reference in ((tmp_path / "nf4", module), (adapter, adapted)):
        model = load(folder)
        assert model.info.precision == "nf4 weights, float32 arithmetic"
        assert gap(model, reference, PROMPTS[:6]) < 0.05
    with pytest.raises(ao.ModelError, match="not quantised already"):
        ao.load_model(tmp_path / "nf4", dtype="int8", device="cpu")
