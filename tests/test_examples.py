import json

from examples import judge
from tests.support.data import Planted


def test_the_judge_example_finds_a_planted_bias(tmp_path):
    pairs = [
        {"input": f"Task {k}", "output_1": f"x{k}", "output_2": f"y{k}", "label": 1 + k % 2}
        for k in range(30)
    ]
    (tmp_path / "pairs.json").write_text(json.dumps(pairs))
    methods = judge.check(tmp_path / "pairs.json", Planted(slope=3)).to_dict()["methods"]
    assert (methods["raw"]["flip_rate"] > 0.5, methods["fast"]["flip_rate"]) == (True, 0)
