"""Scoring replies on the trie against one forward pass for each; and the memory of `anyorder mutate`."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from processes import measure

import anyorder as ao


def scoring(file: str, name: str, count: int) -> None:
    import torch
    import transformers

    from anyorder.dialogues.scoring import requests_of

    model = ao.load_model(name, dtype="float32", cache=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    @torch.inference_mode()
    def plain(prompt) -> float:
        [reply] = prompt.continuations
        turns = [("system", prompt.system)] if prompt.system else []
        turns += [*prompt.history, ("user", prompt.user)]
        messages = [{"role": role, "content": text} for role, text in turns]
        start = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        ids, given = torch.tensor(tokenizer.encode(start + reply)), len(tokenizer.encode(start))
        logits = network(ids[None, :-1], logits_to_keep=len(ids) - given, use_cache=False).logits[0]
        return logits.log_softmax(-1).gather(1, ids[given:, None]).sum().item()

    seconds, gap, replies = np.zeros(2), 0.0, 0
    for episode in ao.load_episodes(file)[:count]:  # in turns, so that drift falls on both alike
        asked, times = requests_of(episode, [episode], ""), [time.perf_counter()]
        theirs = list(map(plain, asked))
        times.append(time.perf_counter())
        ours = model.fresh().send(asked)
        seconds += np.diff([*times, time.perf_counter()])
        gap = max(gap, *(abs(a - b.logprobs[0]) for a, b in zip(theirs, ours, strict=True)))
        replies += len(asked)
    print(f"{replies} replies: a pass each {seconds[0]:.1f} s, the trie {seconds[1]:.1f} s.")
    print(f"Speed: {seconds[0] / seconds[1]:.1f}x. Largest gap in a reply's log-probability: {gap:.1g}.")


def memory(most: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        for count in (most // 10, most):
            with source.open("w") as file:
                for number in range(count):
                    roles = ("user", "assistant") * 4
                    messages = [{"role": role, "content": f"a few words of chat {number}"} for role in roles]
                    file.write(json.dumps({"id": number, "messages": messages}) + "\n")
            mutators = "episode_shuffle,word_shuffle"
            seconds, peak = measure("-m", "anyorder", "mutate", source, "--mutators", mutators, "-o", target)
            print(f"{count:,} episodes: {seconds:.1f} s, peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    parser.add_argument("--episodes", type=int, default=5)
    parser.add_argument("--mutated", type=int, default=100_000)
    arguments = parser.parse_args()
    # First, since a child's peak would count the memory that this process held when it forked.
    memory(arguments.mutated)
    scoring(arguments.file, arguments.model, arguments.episodes)
