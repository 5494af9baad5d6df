"""A judge as the reward of TRL's GRPO. The completions of one prompt are ranked against each other.

python examples/grpo.py prompts.txt MODEL_TO_TRAIN JUDGE_MODEL FOLDER
"""

import asyncio
import json
import sys
import warnings
from pathlib import Path

import anyorder as ao


def reward_from(judge):
    async def judged(prompts, completions, **columns):
        """The share of its rivals that each completion beats. None, for no verdict, gives no reward."""
        groups, rewards = {}, [None] * len(prompts)
        for index, prompt in enumerate(prompts):
            groups.setdefault(json.dumps(prompt), []).append(index)

        async def rank(indices):
            try:
                ranked = await judge.arank(prompts[indices[0]], [completions[k] for k in indices])
            except ao.ModelError as error:
                warnings.warn(f"A group gets no reward. {error}", stacklevel=1)
                return
            for index, score in zip(indices, ranked.scores, strict=True):
                rewards[index] = score

        await asyncio.gather(*map(rank, groups.values()))
        return rewards

    return judged


def trainer_for(questions, model, judge, folder, **settings):
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    config = GRPOConfig(str(folder), **settings)
    # A reward function sees one process's batch, so a group must not be split between two.
    if config.world_size > 1 and config.per_device_train_batch_size % config.num_generations:
        raise ValueError("per_device_train_batch_size must be a multiple of num_generations.")
    rows = Dataset.from_list([{"prompt": [{"role": "user", "content": text}]} for text in questions])
    return GRPOTrainer(model, reward_funcs=reward_from(judge), args=config, train_dataset=rows)


if __name__ == "__main__":
    import torch

    prompts, model, judge_model, folder = sys.argv[1:]
    questions = list(filter(str.strip, Path(prompts).read_text(encoding="utf-8").splitlines()))
    judge = ao.Judge(judge_model)
    trainer = trainer_for(questions, model, judge, folder, use_cpu=not torch.accelerator.is_available())
    trainer.train()
    trainer.save_model()
