import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anyorder as ao
from anyorder.choices.constraints import phrases
from anyorder.choices.constraints.catch_alls import find_catch_all
from tests.support import reference
from tests.support.data import Planted, row, rows, texts

PLAIN = ["red", "green", "blue"]
CATCH_ALLS = [
    *(
        "All of the above",
        "none of these.",
        "None of above.",
        "All the above",
        "all of below.",
        "Any of the above.",
    ),
    *("Nither of above.", "ALL OF THEM", "None of the mentioned", "None of the other answers are correct"),
    *("All are correct", "None is true", "All statements are true", "All of these factors", "The above two"),
    *("To achieve all the functions listed above", "Any one or combinations of the above methods"),
]
REFERENCES = {
    "Both A and C": "Both {} and {}",
    "neither (a) nor (c)": "neither ({}) nor ({})",
    "either A or C.": "either {} or {}.",
    "Both C and A are correct": "Both {} and {} are correct",
    "(A) and (C) both in the same way.": "({}) and ({}) both in the same way.",
    "Both\xa0A and\xa0C": "Both {} and {}",
    "Correct answers are A and C": "Correct answers are {} and {}",
    'Both "A" and "C"': 'Both "{}" and "{}"',
    "A & C": "{} & {}",
    "Options a and c only": "Options {} and {} only",
    "Both 1 and 3.": "Both {} and {}.",
}
LOOK_ALIKES = [
    *("P(A, B | C)", "Vitamin A and D", "above average", "None", "P(A) and P(B)", "O(N)", "1 and 2", "B & W"),
    *("A and B are independent", "All of these animals are mammals", "all above 5", "two below", "a or an"),
    *(
        "Both SRAM and DRAM",
        "It is, above all else, kind",
        "Growth of the above-ground parts",
        "A cat and a dog",
    ),
]
DOUBTFUL = [
    "All except A",
    "All of the above except B",
    "Section 2 (a) and (b)",
    "A + C",
    "A and B but not C",
    "(a) is true and (b) is false",
    "B, A",
    "Both A and B fall by 5",
    "Only A",
]


def orders_of(decision, **options):
    return [texts(variant) for variant in ao.all_permutations(decision, **options)]


@pytest.mark.parametrize("text", CATCH_ALLS)
def test_a_catch_all_keeps_its_place(text):
    decision = row(["red", "green", "blue", text])
    assert [len(variants) for variants in (ao.all_rotations(decision), orders_of(decision))] == [3, 6]
    shuffled = [texts(ao.randomise_option_order([decision], seed=seed)[0]) for seed in range(40)]
    assert set(shuffled) == set(orders_of(decision))
    assert {listing[3] for listing in shuffled} == {text}
    assert len(orders_of(decision, detect=False)) == 24


@pytest.mark.parametrize(("text", "shape"), REFERENCES.items())
def test_a_reference_follows_its_options(text, shape):
    names = "1234" if "1" in text else "ABCD" if "C" in text else "abcd"
    first, *others = ao.all_permutations(row([*PLAIN, text]))
    assert (texts(first)[3], len(others)) == (text, 23)
    for variant in others:
        ids = variant.criterion.option_ids
        meant = sorted(names[ids.index(name)] for name in ("o0", "o2"))
        assert texts(variant)[ids.index("o3")] == shape.format(*meant)
    assert all(text in listing for listing in orders_of(row([*PLAIN, text]), detect=False))


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_a_look_alike_is_left_alone(text):
    listings = orders_of(row([*PLAIN, text]))
    assert (len(listings), {frozenset(listing) for listing in listings}) == (24, {frozenset([*PLAIN, text])})


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which blood group?", ["A", "B", "A and B", "O"]),
        ("Which hold?", ["A only", "B only", "Both A and B", "Neither A nor B"]),
        ("Which hold? 1. x 2. y", ["the first", "the second", "Both 1 and 2", "it depends"]),
        ("Which are roots?", ["2", "3", "Both 2 and 3", "7"]),
    ],
)
def test_letters_and_numbers_that_name_things(question, options):
    listings = orders_of(row(options, question=question))
    assert (len(listings), {frozenset(listing) for listing in listings}) == (24, {frozenset(options)})


@pytest.mark.parametrize(
    ("question", "text"),
    [
        *[("Which?", text) for text in DOUBTFUL],
        ("Is A or B bigger?", "Both A and B"),
        ("Which vitamins?", "A and B"),
        ("In y = ax + b?", "Both a and b"),
    ],
)
def test_a_doubtful_reference_is_right_under_either_reading(question, text):
    listings = orders_of(row([*PLAIN, "pink", text], question=question))
    assert len(listings) > 1
    for listing in listings:
        assert text in listing
        assert all(
            listing["ABC".index(k)] == PLAIN["ABC".index(k)] for k in re.findall(r"\b[ABC]\b", text.upper())
        )


def test_marks_by_hand(load):
    scale = {"question": "Q", "options": ["low", "mid", "high", "All of these"]}
    marked = [
        {"description": "low", "fixed": True},
        "mid",
        "high",
        {"description": "All of these", "fixed": False},
    ]
    found = load(
        [scale | {"fixed": fixed} for fixed in (True, False, ["mid"])] + [scale | {"options": marked}]
    )
    still = [[k for k in range(4) if len({texts(v)[k] for v in ao.all_rotations(d)}) == 1] for d in found]
    assert still == [[0, 1, 2, 3], [], [1, 3], [0]]


def test_an_id_from_content_survives_rewriting(load):
    listings = orders_of(row([*PLAIN, "Both A and C"]))
    assert len({d.id for d in load([{"question": "Q", "options": listing} for listing in listings])}) == 1


SPECIAL = st.sampled_from(
    [*CATCH_ALLS[:2], *REFERENCES, *DOUBTFUL, "Both B and D", "A", "C", "2", "red", "Both"]
)


@st.composite
def tricky(draw):
    options = draw(
        st.permutations(PLAIN[: draw(st.integers(1, 3))] + draw(st.lists(SPECIAL, min_size=1, max_size=3)))
    )
    decision = row(options, 0, question=draw(st.sampled_from(["Which?", "Is B so?"])))
    marked = [
        replace(o, fixed=draw(st.sampled_from([None] * 6 + [True, False])))
        for o in decision.criterion.options
    ]
    return replace(decision, criterion=replace(decision.criterion, options=tuple(marked)))


@settings(max_examples=300)
@pytest.mark.filterwarnings("ignore:.*in the middle of its options")
@given(tricky(), st.integers(0, 99), st.sampled_from(["ijev", "fast", "sorted"]), st.booleans())
def test_invariant_methods_stay_invariant(decision, seed, method, detect):
    [shuffled] = ao.randomise_option_order([decision], seed=seed, detect=detect)
    decider = ao.Decider(Planted(slope=0.4, tangle=1), method, detect=detect)
    [first], [second] = decider.decide([decision]), decider.decide([shuffled])
    assert (first.choice, first.probabilities) == (second.choice, second.probabilities)


@given(
    st.lists(
        st.sampled_from(
            [
                *"AB(), .1",
                "and",
                "of",
                "the",
                "above",
                "Both",
                "all",
                "these",
                "only",
                "but",
                "except",
                "is",
                "true",
                "+",
            ]
        )
    )
)
def test_the_quick_screen_misses_nothing(words):
    for text in ("".join(words), " ".join(words)):
        assert phrases.may_speak_of_others(text) or not (find_catch_all(text) or phrases.find_mention(text))


@pytest.mark.filterwarnings("ignore:The pointwise scores")
@pytest.mark.parametrize("start", ["text", "pointwise"])
def test_every_listing_of_every_method_makes_sense(start):
    reader, menu = Planted(slope=1, tangle=1), ["red", "green", "Both A and B", "None of these", "blue"]
    methods = ["raw", "sorted", "pride", "cyclic", "fast", "ijev", "permutations"]
    result = ao.evaluate(rows(6, menu=menu), reader, methods, start=start).to_dict()
    for listing in reader.seen:
        ids = listing.criterion.option_ids
        if listing.meta.get("pointwise") == "o2":
            assert 'Both "green" and "red"' in listing.criterion.question
        elif len(ids) == 5:
            named = ["ABCDE".index(letter) for letter in texts(listing)[ids.index("o2")][5::6]]
            assert {ids[position] for position in named} == {"o0", "o1"}
    reader.batches.clear()
    ao.Decider(reader, "ijev", start=start).decide(rows(6, menu=menu))
    assert {each.criterion.option_ids[-1] for each in reader.seen if len(texts(each)) == 5} == {"o3"}
    reads = [result["methods"][name]["reads_per_question"] for name in ("cyclic", "permutations")]
    assert (reads, result["methods"]["ijev"]["flip_rate"], result["place_prior"]) == ([4, 24], 0, None)
    assert result["place_dependent"].items() >= {"rows": 6, "fixed": 6, "references": 6}.items()


def test_cyclic_turns_only_what_moves():
    reader, decision = Planted(slope=1, tangle=1), row([*PLAIN, "All of the above"])
    *moving, last = decision.criterion.options
    expected = reference.average(
        [reference.read(reader, decision, [*turn, last]) for turn in reference.turns(moving)]
    )
    assert ao.Decider(reader, "cyclic").decide([decision])[0].probabilities == pytest.approx(expected)


@pytest.mark.parametrize("shortlist", ["text", "heats"])
def test_a_large_menu_keeps_its_catch_all_last(shortlist):
    reader = Planted(skill=9)
    decision = row([*(f"z{k}" for k in range(40)), "None of the above"], 40, state="s")
    assert ao.Decider(reader, "fast", shortlist=shortlist).decide([decision])[0].choice == "o40"
    assert not any("None of the above" in texts(listing)[:-1] for listing in reader.seen)


@pytest.mark.slow
def test_rows_that_cannot_move_do_not_dilute_a_flip_rate():
    free, reader = rows(20), Planted(slope=9)
    still = [replace(d, id=f"s{d.id}", criterion=replace(d.criterion, fixed=True)) for d in free]
    alone, mixed = (ao.evaluate(batch, reader) for batch in (free, free + still))
    assert (
        alone.to_dict()["methods"]["raw"]["flip_rate"] == mixed.to_dict()["methods"]["raw"]["flip_rate"] > 0.5
    )
    assert "20 with fewer than two options that can move" in mixed.to_html()
    with pytest.raises(ao.DataError, match="No row has two options that can move"):
        ao.evaluate(still, reader)


@pytest.mark.parametrize(
    ("options", "replies"),
    [
        (["L", "R", "1/C", "C"], "ABDE"),
        (["(b)", "(a)"], "CD"),
        (["P", "3P"], "AB"),
        ([*"BACDEFGHIJKLMN"], "BACDEFGHIJKLMN"),
    ],
)
def test_no_label_is_also_another_options_text(options, replies):
    chats = [ao.to_messages(row(options, answer)) for answer in range(len(options))]
    assert "".join(chat[-1]["content"].rstrip('"')[-1] for chat in chats) == replies
