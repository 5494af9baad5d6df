import pickle
from pathlib import Path

import anyorder as ao
from tests.support import jsonl

STORED = Path(__file__).parents[1] / "stored" / "0.2.0"


def test_pickled_episodes_of_the_second_release_remember_their_layouts(tmp_path):
    pickled = pickle.loads((STORED / "episodes.pickle").read_bytes())
    assert pickled == ao.load_episodes(STORED / "episodes.jsonl")
    ao.write_episodes(ao.mutate(pickled, "word_reverse+word_reverse"), tmp_path / "out", format="input")
    assert jsonl.read(tmp_path / "out") == jsonl.read(STORED / "episodes.jsonl")
