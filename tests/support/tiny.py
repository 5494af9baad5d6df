"""Tiny models with random weights, and a plain forward pass to check ours against."""

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
_SPECIAL = ["<pad>", "<s>", "</s>", "<|system|>", "<|user|>", "<|assistant|>", "<|end|>"]
_CORPUS = ["Choose the best option. Reply with its letter only. Question: Answer: A B C D Yes No"] * 4

BASE = {
    "vocab_size": 320,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def tokenizer(*, template=TEMPLATE, frame=None):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=320, special_tokens=_SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(_CORPUS, trainer)
    if frame:
        backend.post_processor = processors.TemplateProcessing(
            frame, special_tokens=[("<s>", 1), ("</s>", 2)]
        )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", pad_token="<pad>", chat_template=template
    )


def save(folder, model_type, *, tokens=None, **overrides):
    """Save a tiny model, and return it untouched by anyorder. An override of None leaves a setting out."""
    settings = {key: value for key, value in (BASE | overrides).items() if value is not None}
    config = transformers.AutoConfig.for_model(model_type, **settings)
    kind = (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )
    torch.manual_seed(0)
    # In older transformers, Falcon's eager attention adds its ALiBi twice.
    module = kind.from_config(
        config, attn_implementation="sdpa" if model_type == "falcon" else "eager"
    ).eval()
    with torch.no_grad():
        # Fresh weights are so small that every prompt gets the same answer, which would hide a leak.
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.15)
    module.save_pretrained(folder)
    (tokens or tokenizer()).save_pretrained(folder)
    return module


@torch.no_grad()
def plain_logprob(module, prompt, continuation, passes=None):
    """One ordinary forward pass over token ids. `passes` keeps it for continuations that need the same."""
    passes, start = {} if passes is None else passes, tuple(continuation[:-1])
    if start in passes:
        logits = passes[start]
    elif module.config.is_encoder_decoder:
        logits = module(input_ids=torch.tensor([prompt]), labels=torch.tensor([continuation])).logits[0]
    else:
        ids = torch.tensor([prompt + continuation[:-1]], device=module.device)
        module(input_ids=ids[:, :1], use_cache=False)  # makes dynamic RoPE forget earlier prompts
        logits = module(input_ids=ids, use_cache=False).logits[0, len(prompt) - 1 :]
    passes[start] = logits
    return float(logits.float().log_softmax(-1)[range(len(continuation)), continuation].sum())


def chat_ids(tokens, prompt):
    messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages.append({"role": "user", "content": prompt.user})
    text = tokens.apply_chat_template(messages, tokenize=False, add_generation_prompt=True) + prompt.prefill
    return tokens.encode(text, add_special_tokens=False)


def plain_labels(module, tokens, prompt, labels):
    ids, passes = chat_ids(tokens, prompt), {}
    spellings = [
        [tokens.encode(s, add_special_tokens=False) for s in (label, f" {label}")] for label in labels
    ]
    return [np.logaddexp(*(plain_logprob(module, ids, each, passes) for each in both)) for both in spellings]


@torch.no_grad()
def plain_reply(module, prompt, most):
    """Greedy, with a whole forward pass for each token. Returns the ids, and whether the cap ended them."""
    made = []
    while len(made) < most:
        if module.config.is_encoder_decoder:
            inputs = {"input_ids": torch.tensor([prompt]), "decoder_input_ids": torch.tensor([[0, *made]])}
        else:
            inputs = {"input_ids": torch.tensor([prompt + made])}
        token = int(module(**inputs, use_cache=False).logits[0, -1].argmax())
        if token == module.generation_config.eos_token_id:
            return made, False
        made.append(token)
    return made, True
