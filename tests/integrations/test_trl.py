"""A judge as the reward in TRL's real GRPO trainer, and its preference data as TRL reads it."""

import runpy
from pathlib import Path

import pytest

import anyorder as ao
from tests.support import judges, tiny

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def test_grpo_is_rewarded_for_the_answer_and_not_for_its_place(tmp_path):
    from examples.grpo import trainer_for

    def leaning(messages):
        """It likes the text that sorts last, but whatever is listed first goes on top."""
        first, *rest = zip(judges.listed(messages[-1]["content"]), "ABCD", strict=False)
        return " > ".join(letter for _, letter in [first, *sorted(rest, reverse=True)])

    tiny.save(tmp_path, "llama")
    settings = {
        "num_generations": 4,
        "per_device_train_batch_size": 8,
        "max_completion_length": 6,
        "max_steps": 1,
    }
    settings |= {
        "use_cpu": True,
        "bf16": False,
        "save_strategy": "no",
        "disable_tqdm": True,
        "learning_rate": 0.01,
    }
    trainer = trainer_for(["One?", "Two?"], str(tmp_path), ao.Judge(leaning), tmp_path / "out", **settings)
    before = trainer.model.lm_head.weight.detach().clone()
    trainer.train()
    logs = {name: list(trainer._logs[name]) for name in ("completion", "advantages")}
    rewards = list(trainer._logs["rewards"]["judged"])
    for group in (range(4), range(4, 8)):
        by_text = sorted(group, key=lambda k: logs["completion"][k][0]["content"])
        assert [rewards[k] for k in by_text] == pytest.approx([0, 1 / 3, 2 / 3, 1])
        assert logs["advantages"][by_text[0]] < 0 < logs["advantages"][by_text[-1]]
    assert not trainer.model.lm_head.weight.equal(before)


def test_the_grpo_script_runs_on_any_machine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.save(tmp_path / "model", "llama")
    Path("prompts.txt").write_text("One?\n")
    Path("judge.py").write_text("def chat(messages):\n    return ' > '.join('ABCDEFGH')\n")
    monkeypatch.setattr("sys.argv", ["grpo.py", "prompts.txt", "model", "judge.py:chat", "tuned"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "grpo.py"), run_name="__main__")
    assert Path("tuned/model.safetensors").exists()


def test_trl_applies_the_chat_template_to_the_preferences():
    from trl.data_utils import maybe_apply_chat_template

    [row] = judges.run(judges.pairs(1), judges.planted()).preferences()
    assert maybe_apply_chat_template(row, tiny.tokenizer())["chosen"].endswith("<|end|>")
