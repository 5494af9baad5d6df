"""Real checkpoints, downloaded by name."""

import numpy as np
import pytest
import torch
import transformers

import anyorder as ao
from anyorder.choices.readers.wording import Wording
from tests.support import tiny
from tests.support.data import SMALL_MODEL, row, softmax

pytestmark = pytest.mark.slow
ROWS = [
    row(["a hammer", "a spoon", "a pillow"], 0, name="nail", question="What drives a nail?"),
    row(
        ["Paris", "Rome", "Oslo", "Lima"],
        1,
        name="city",
        state="We flew to Italy.",
        question="What is its capital?",
    ),
]
MENU = ["billing", "delivery", "access", "fault"]
TICKETS = [
    row(MENU, name=text, state=text, question="Which queue?")
    for text in ("Charged twice", "Where is my parcel?", "I forgot my password", "It broke after a day")
]


@pytest.fixture(scope="module")
def untouched():
    module = transformers.AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    return module, transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)


def test_the_trie_agrees_with_a_plain_forward_pass(small_model, untouched):
    assert small_model.info.engine == "trie"
    for decision, answer in zip(ROWS, ao.Decider(small_model, "raw").decide(ROWS), strict=True):
        worded = Wording().for_scoring(decision)
        logprobs = np.array(tiny.plain_labels(*untouched, worded.request, worded.replies))
        assert [answer.probabilities[k] for k in decision.criterion.option_ids] == pytest.approx(
            softmax(logprobs), abs=1e-4
        )
        assert answer.label_mass == pytest.approx(np.exp(logprobs).sum(), abs=1e-4)


@pytest.mark.filterwarnings("ignore:Label mass is low")
def test_a_large_menu_is_read_by_its_options_own_text(small_model, untouched):
    module, tokens = untouched
    words = [*"ant bee cat dog eel fox gnu hen ibis jay koi lark mole newt".split()]  # noqa: SIM905
    decision = row(
        [f"{size} {word}" for size in ("big", "small") for word in words], state="It barks and is huge."
    )
    [answer] = ao.Decider(small_model, "raw").decide([decision])
    prompt = Wording().for_scoring(decision).request
    messages = [{"role": "system", "content": prompt.system}, {"role": "user", "content": prompt.user}]
    ids = tokens.encode(
        tokens.apply_chat_template(messages, add_generation_prompt=True, tokenize=False) + prompt.prefill
    )
    dog, ibis = (tiny.plain_logprob(module, ids, tokens.encode(text)) for text in ("big dog", "small ibis"))
    assert np.log(answer.probabilities["o3"] / answer.probabilities["o22"]) == pytest.approx(
        dog - ibis, abs=1e-3
    )
    [fast] = ao.Decider(small_model, "fast").decide([decision])
    assert (len(fast.shortlist), len(fast.probabilities)) == (6, 28)


@pytest.mark.filterwarnings("ignore:Label mass is low")
@pytest.mark.parametrize("layout", ["text_first", "menu_first"])
def test_a_rows_answer_does_not_depend_on_the_rows_beside_it(small_model, layout):
    decider = ao.Decider(small_model, "cyclic", layout=layout)
    for ticket, together in zip(TICKETS, decider.decide(TICKETS), strict=True):
        small_model.fresh()
        assert decider.decide([ticket])[0].probabilities == pytest.approx(together.probabilities, abs=1e-4)


@pytest.mark.filterwarnings("ignore:Label mass is low")
def test_a_menu_listed_first_is_computed_once_even_across_calls(small_model):
    costs = {}
    for layout in ("text_first", "menu_first"):
        decider = ao.Decider(small_model.fresh(), "cyclic", layout=layout)
        decider.decide(TICKETS[:1])
        before = small_model.tokens_computed
        decider.decide(TICKETS[1:2])
        costs[layout] = small_model.tokens_computed - before
    assert costs["menu_first"] <= 4 * 14  # for each rotation, the ticket and the start of the reply
    assert costs["text_first"] > 4 * 20


@pytest.mark.filterwarnings("ignore:Label mass is low")
def test_single_reads_keep_the_ordinary_layout(small_model):
    result = ao.evaluate(
        TICKETS[:1], small_model, ["raw", "cyclic"], layout="menu_first", shuffles=1, fresh=0
    )
    assert [found["layout"] for found in result.to_dict()["methods"].values()] == ["text_first", "menu_first"]
    [plain] = ao.Decider(small_model, "raw").decide(TICKETS[:1])
    assert result.answers["raw"][0].probabilities == pytest.approx(plain.probabilities, abs=1e-4)


@pytest.mark.filterwarnings("ignore:The pointwise scores")
def test_an_encoder_decoder_answers_by_name():
    answers = ao.Decider("google/flan-t5-small", start="pointwise").decide(TICKETS[:2] + ROWS)
    assert answers[2].choice == "o0"
    assert min(answer.label_mass for answer in answers) > 0.5


def test_a_base_model_that_wants_no_letter_is_warned_of():
    with pytest.warns(ao.AnyOrderWarning, match="Label mass is low"):
        ao.Decider("distilbert/distilgpt2", "raw").decide(ROWS)


@pytest.mark.filterwarnings("ignore:Label mass is low")
def test_an_option_does_not_lose_to_one_that_starts_it(small_model):
    rooms = [f"Room {number}" for number in range(1, 41)]
    answer = ao.Decider(small_model, "sorted").choose("Which room?", rooms, state="Room 27")
    assert (answer.choice, answer.label_mass <= 1) == ("Room 27", True)
