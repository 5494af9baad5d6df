"""Generating on the trie against transformers' batched `generate`: one process, in turns, in float32."""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch
import transformers
from meters import machine

import anyorder as ao
from anyorder.models.request import Request
from anyorder.positions import plan
from anyorder.positions.tasks.registry import Material, find_tasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--tasks")
    parser.add_argument("--examples", type=int, default=1)
    parser.add_argument("--length", type=int, default=plan.LENGTH)
    arguments = parser.parse_args()

    model = ao.load_model(arguments.model, dtype="float32", device="cpu", cache=False)
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model, padding_side="left")
    network = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)

    def batched(prompts) -> list[str]:
        chats = [[{"role": "user", "content": prompt.user}] for prompt in prompts]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        made = network.generate(**inputs, do_sample=False, max_new_tokens=prompts[0].max_tokens)
        return tokenizer.batch_decode(made[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    def on_the_trie(prompts) -> list[str]:
        """The same work: a study also scores the right answer, which `generate` cannot."""
        replies = model.fresh().send(prompts)
        return [reply.text for reply in replies]

    settings = plan.StudySettings(num_examples=max(2, arguments.examples), lengths=[arguments.length])
    print(f"{arguments.model}. {machine(torch.device('cpu'))}.\n")
    print("| task | generate | trie | speed | same replies |\n" + "|---" * 5 + "|")
    totals, warm = np.zeros(4), False
    for cell in plan.make_cells(arguments.model, model, find_tasks(arguments.tasks, Material(), 0), settings):
        seconds, same, asked = np.zeros(2), 0, 0
        for number in range(arguments.examples):  # a batch is one example's nine prompts
            trials = [t for t in cell.prompts if t.number == number and t.position is not None]
            prompts = [replace(cell.prompts[t], at_once=True, max_tokens=cell.cap(t)) for t in trials]
            replies = []
            for index, run in enumerate((batched, on_the_trie)):
                if not warm:
                    run([Request.of("Say yes.", at_once=True, max_tokens=4)])
                started = time.perf_counter()
                replies.append(run(prompts))
                seconds[index] += time.perf_counter() - started
            same += sum(a == b for a, b in zip(*replies, strict=True))
            asked += len(prompts)
            warm = True
        totals += [*seconds, same, asked]
        show(cell.task.name, *seconds, same, asked)
    show("all", *totals)


def show(name: str, theirs: float, ours: float, same: float, prompts: float) -> None:
    print(
        f"| {name} | {theirs:.1f} s | {ours:.1f} s | {theirs / ours:.2f}x | {same:.0f} of {prompts:.0f} |",
        flush=True,
    )


if __name__ == "__main__":
    main()
