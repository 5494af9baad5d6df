"""A scan of a whole application: its places, the planted bias, the advice and the policy."""

import json
import random
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import anyorder as ao
from tests.support import application, jsonl
from tests.support.application import KINDS, TOOLS, TOPICS, chat, log, model, request, right, tool

pytestmark = pytest.mark.usefixtures("blank_charts")


def scan(records, planted=None, **options):
    return ao.scan(records, planted, **{"concurrency": 1, "repeats": 1} | options)


def by_kind(report, key):
    return {each["kind"]: each.get(key) for each in report.lists}


@pytest.mark.parametrize("biased", KINDS)
def test_a_planted_bias_is_found_in_its_list_and_the_others_are_cleared(biased):
    report = scan(log(36), model(biased), orders=2)
    expected = dict.fromkeys(KINDS, "stable") | {biased: "dependent", "other": None}
    assert (by_kind(report, "verdict"), report.lists[0]["kind"]) == (expected, biased)
    assert "the free text in the replies" in repr(report)
    assert report.lists[0].keys() >= {
        "flip_rate",
        "noise_floor",
        "order_effect",
        "intervals",
        "size",
        "cases",
    }


@pytest.mark.parametrize("biased", KINDS[:4])
def test_also_where_one_request_holds_them_all(biased):
    def whole(number):
        tools, menu, documents = (request(kind, number) for kind in ("tools", "menu", "documents"))
        topics = menu["messages"][0]["content"].partition("\n")[2]
        tools["tools"][0] = tool(TOOLS[0], team={"enum": application.TEAMS})
        reply = json.dumps({"topic": "A"})
        return chat(
            f"You do it all.\n{topics}", documents["messages"][1]["content"], reply, tools=tools["tools"]
        )

    def agent(messages, tools):
        sound, (system, user) = model(biased), messages
        asked = {"role": "user", "content": user["content"].splitlines()[-1]}
        [teams] = [each["function"]["parameters"] for each in tools if each["function"]["name"] == TOOLS[0]]
        arguments = json.loads(sound([asked], response_format={"json_schema": {"schema": teams}}))
        arguments = {
            "team": arguments["team"],
            "topic": sound([system, asked])[-1],
            "source": sound([user])[-4:-1],
        }
        [other] = sound([asked], tools)["tool_calls"]
        return {"tool_calls": [other, {"function": {"name": TOOLS[0], "arguments": json.dumps(arguments)}}]}

    report = scan([whole(number) for number in range(36)], agent, orders=2)
    assert by_kind(report, "verdict") == dict.fromkeys(KINDS[:4], "stable") | {biased: "dependent"}


def test_many_requests_give_a_few_lists_whose_ids_last():
    today = scan(log(300))
    assert today.to_dict()["cases"] == 1500 and by_kind(today, "cases") == dict.fromkeys(
        [*KINDS, "other"], 300
    )
    later = log(3, start=9000)[::-1]
    later[-1]["tools"] = [tool("a_new_one"), *later[-1]["tools"][::-1]]
    assert by_kind(scan(later), "id") == by_kind(today, "id")
    assert scan([request("menu", 1)]).lists[0]["id"] == by_kind(today, "id")["menu"]


def test_two_menus_under_one_opening_are_two_lists_and_a_new_item_makes_no_third():
    menus = ["- red\n- green\n- blue", "- spam\n- ham", "- red\n- green\n- blue\n- pink"]
    found = scan([chat(f"You help.\nChoose one:\n{menus[k % 3]}", f"Mail {k}") for k in range(12)])
    assert sorted(each["cases"] for each in found.lists) == [4, 8]


def test_a_question_that_many_ask_is_no_place():
    def asked(number):
        pages = "\n".join(f"[{k}] Page {number} and {k} of the manual." for k in (1, 2, 3))
        return chat("You help.", f"Where is my {['parcel', 'refund', 'card'][number % 3]}?\n\n{pages}")

    assert [each["cases"] for each in scan(list(map(asked, range(30)))).lists] == [30]


@pytest.mark.parametrize(
    "form", ["Context: {}\n\nQuestion: why?", "Go by these pieces of context.\nBe brief.\n-----\n{}"]
)
@pytest.mark.parametrize(("arranged", "kind"), [(list, "documents"), (sorted, "other")])
def test_bare_passages_are_documents_if_they_come_in_either_order(form, arranged, kind):
    drawn = (arranged(random.Random(k).sample("abcdef", 3)) for k in range(20))
    texts = ("\n\n".join(f"A passage on {letter}." for letter in each) for each in drawn)
    requests = [
        chat(f"You answer questions.\n{form.format(text)}", f"Query {k}") for k, text in enumerate(texts)
    ]
    [found] = scan(requests, lambda messages: messages[0]["content"].split("passage on ")[1][0]).lists
    assert (found["kind"], found.get("verdict")) == (kind, "dependent" if kind == "documents" else None)


def varied(number):
    """Nothing in it is fixed but its form."""
    generator = random.Random(number)

    def words(count):
        return " ".join("".join(generator.choices("abcdefghij", k=6)) for _ in range(count))

    options = "\n".join(f"{letter}. {words(2)}" for letter in "ABC")
    return chat(words(8), f"{words(7)}:\n{options}", "B", tools=[tool(words(1)) for _ in range(3)])


@pytest.mark.parametrize("count", [12, 600])
def test_what_differs_with_every_request_marks_no_place(count):
    found = scan(list(map(varied, range(count)))).lists
    assert [(each["kind"], each["cases"]) for each in found] == [("tools", count), ("menu", count)]


def test_a_word_that_a_template_fills_in_marks_no_place():
    shops = [f"{a}{b}" for a in "abc" for b in "wxyz"]
    records = [
        chat(f"You are the {shops[k % 12]} assistant.", f"Hi {k}", tools=list(map(tool, TOOLS)))
        for k in range(48)
    ]
    assert [each["cases"] for each in scan(records).lists] == [48]


def test_two_agents_with_one_prompt_are_told_apart_by_their_tools():
    sets = (["map", "route"], ["pay", "refund"], ["traffic", "map", "route"])
    records = [chat("Be helpful.", f"Hi {k}", tools=list(map(tool, sets[k % 3]))) for k in range(12)]
    assert [(each["cases"], set(each["items"])) for each in scan(records).lists] == [
        (8, {"map", "route", "traffic"}),
        (4, {"pay", "refund"}),
    ]


def in_words(messages):
    pages = re.findall(r"Page p\d+x(\d)", messages[-1]["content"])
    return f"Having read {' and '.join(pages)} in turn, I say: {'yes' if pages[0] < '2' else 'no'}"


def test_free_text_is_not_measured_nor_paid_for_and_passes_no_gate():
    calls = []
    report = scan(log(40, ["documents"]), lambda messages: calls.append(1) or in_words(messages))
    assert (len(calls), report.lists[0]["flip_rate"], report.passed) == (5, None, False)
    assert "Not measured: its replies are free text" in repr(report)
    with pytest.raises(AssertionError, match="free text"):
        report.assert_passed(fail_above=0.5)


@pytest.mark.parametrize("rule", ["by", "judge"])
@pytest.mark.parametrize(("counts", "verdict"), [(lambda text: text.split()[-1], "dependent"), (len, None)])
def test_a_function_or_a_judge_says_what_is_the_same_answer(rule, counts, verdict):
    def sound(messages):
        return (
            in_words(messages).rpartition(":")[0]
            + ":"
            + "!" * int(re.search(r"Message (\d+)", messages[-1]["content"])[1])
        )

    def judge(messages):
        first, second = re.findall(r"<reply_\d>\n(.*)\n", messages[0]["content"])
        return "SAME" if counts(first) == counts(second) else "They are DIFFERENT."

    same = {"by": counts, "judge": judge}[rule]
    report = scan(log(36, ["documents"]), in_words if verdict else sound, orders=2, **{rule: same})
    assert report.lists[0]["verdict"] == (verdict or "stable")


def test_long_replies_that_a_judge_finds_different_are_so_though_they_open_alike():
    def judge(messages):
        first, second = re.findall(r"say: (\w+)", messages[0]["content"])
        return "SAME" if first == second else "DIFFERENT"

    def at_length(messages):
        return "Let me think it over. " * 200 + in_words(messages)

    assert scan(log(36, ["documents"]), at_length, judge=judge, orders=2).lists[0]["verdict"] == "dependent"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([{"a": 1, "b": 2}], [{"b": 2, "a": 1}]),
        (({0, 8},), ({8, 0},)),
        ({"total": 3}, {"total": 3.0}),
        (np.array([1, 2]), np.array([1.0, 2.0])),
    ],
)
def test_equal_results_of_by_are_one_answer_however_they_print(one, other):
    report = scan(log(12, ["documents"]), in_words, by=lambda text: one if "yes" in text else other, orders=2)
    assert (report.lists[0]["flip_rate"], report.to_dict()["failed"]) == (0, 0)


@pytest.mark.parametrize("blank", [None, " ", float("nan")])
def test_a_blank_from_by_is_no_answer(blank):
    report = scan(log(12, ["documents"]), in_words, by=lambda text: 1 if "yes" in text else blank, orders=2)
    assert report.to_dict()["failed"] > 0 == report.lists[0]["flip_rate"]


def test_a_judge_that_goes_by_position_clears_nothing():
    def judge(messages):
        first, second = re.findall(r"<reply_\d>\n(.*)\n", messages[0]["content"])
        return "SAME" if first < second else "DIFFERENT"

    assert scan(log(36, ["documents"]), in_words, judge=judge, orders=2).lists[0]["verdict"] == "undecided"


def priced(say):
    """A call costs a tenth of a cent."""
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    made = ao.chat_model(
        lambda messages: {"choices": [{"message": {"content": say(messages)}}], "usage": usage}, None, 1
    )
    made.meter.set_price(lambda read, written: read / 1e6)
    return made


def wordy(messages):
    return "SAME" if "<reply_1>" in messages[0]["content"] else f"It is in the text {hash(str(messages))}."


@pytest.mark.parametrize("is_its_own_judge", [False, True])
def test_the_model_and_its_judge_share_the_money_and_usage_counts_both(is_its_own_judge):
    asked = priced(wordy)
    judge = asked if is_its_own_judge else priced(wordy)
    result = scan(log(40, ["documents"]), asked, judge=judge, orders=2, max_cost=0.05).to_dict()
    calls = asked.usage.calls + (0 if is_its_own_judge else judge.usage.calls)
    assert (result["complete"], result["usage"]["calls"]) == (False, calls) and calls > result["calls"] + 5
    assert 0.04 < result["usage"]["cost"] == pytest.approx(calls / 1000) and calls <= 51
    assert result["judge_usage"] == (None if is_its_own_judge else judge.usage.to_dict())


@pytest.mark.parametrize("verdict", ["SAME", "DIFFERENT"])
def test_a_dry_run_counts_the_judge(cli, verdict):
    jsonl.write("log.jsonl", log(6, ["documents"]))
    Path("app.py").write_text(
        "from tests.requests.test_scan import priced, wordy\n"
        f"ask, judge = priced(wordy), priced(lambda messages: {verdict!r})"
    )
    line = ("scan", "log.jsonl", "--model", "app.py:ask", "--price", "1,1", "--no-cache", "--json")
    alone, both = (
        json.loads(cli(*line, *more, "--dry-run").out) for more in ((), ("--judge", "app.py:judge"))
    )
    usage = json.loads(cli(*line, "--judge", "app.py:judge").out)["usage"]
    assert alone["requests"][1] < usage["calls"] <= both["requests"][1]
    assert (
        alone["cost"]["highest"]
        < both["cost"]["highest"]
        >= usage["cost"]
        == pytest.approx(usage["calls"] / 1000)
    )
    assert both["likely_requests"] > 2 * alone["likely_requests"]
    assert both["cost"]["likely"] > 2 * alone["cost"]["likely"]


def saved(report, folder):
    report.save(folder)
    return json.loads((folder / "policy.json").read_text())["rules"]["lists"]


def test_with_no_right_answers_the_usual_order_is_pinned_and_a_stable_list_is_left(tmp_path):
    records = log(40, ["tools", "enum"])
    for each in records[:20:2]:
        each["tools"].reverse()
    report = scan(records, model("tools"), orders=2)
    cures = [(each["where"], each["cure"], each["order"]) for each in saved(report, tmp_path)]
    assert cures == [("tools", "pin", TOOLS), ("reply.team", "none", application.TEAMS)]
    assert "75% of the requests" in report.lists[0]["advice"] and report.lists[0]["trades"]


def test_tools_that_are_ranked_for_each_request_are_left_as_they_are(tmp_path):
    names = [f"tool_{letter}" for letter in "abcdefghijkl"]
    records = [
        request("tools", k) | {"tools": list(map(tool, random.Random(k).sample(names, 4)))} for k in range(20)
    ]
    assert [each["cure"] for each in saved(scan(records, model("tools")), tmp_path)] == ["none"]


def missing(place):
    """An agent that misses the right tool where it stands at `place`."""

    def agent(messages, tools):
        names = [each["function"]["name"] for each in tools]
        wanted = messages[-1]["content"].split()[-1]
        name = min(set(names) - {wanted}) if names[place] == wanted else wanted
        return {"tool_calls": [{"function": {"name": name, "arguments": "{}"}}]}

    return agent


@pytest.mark.parametrize(
    ("wanted", "cure", "is_usual"),
    [(TOOLS, "vote", True), (TOOLS[2:], "pin", False), (TOOLS[:3], "pin", True)],
)
def test_right_answers_choose_the_cure(wanted, cure, is_usual):
    records = [
        chat("Call one.", f"{k} {right(wanted, k)}", tools=list(map(tool, TOOLS)), expected=right(wanted, k))
        for k in range(60)
    ]
    [found] = scan(records, missing(-1)).lists
    assert (found["cure"], found["order"] == TOOLS, found["quality"]["consensus"]) == (cure, is_usual, 1)
    assert cure == "vote" or found["order"][-1] not in wanted


def test_a_menu_gets_its_order_to_paste_and_is_scored_by_name_or_by_letter():
    records = [each | {"expected": ("warranty", "D")[k % 2]} for k, each in enumerate(log(40, ["menu"]))]
    [found] = scan(records, model("menu")).lists
    assert (found["quality"]["given"], found["paste"].splitlines()[0]) == (0, "A. warranty")
    assert scan(log(9, ["menu"]), model("menu")).lists[0]["paste"].split()[1::2] == TOPICS


def test_the_line_of_order_proof_removes_the_effect():
    def ask(documents):
        return "It is in [1]."

    line = scan(log(9, ["documents"]), model("documents")).lists[0]["paste"]
    exec(line, names := {"ao": ao, "ask": ask})
    cited = [
        pages[int(names["ask"](pages)[-3]) - 1]
        for pages in (["a", "b", "c"], ["c", "a", "b"], ["b", "c", "a"])
    ]
    assert len(set(cited)) == 1


def test_until_decided_goes_on_until_every_list_is():
    report = scan(log(140, ["tools", "examples"]), model("tools"), orders=2, until_decided=True)
    assert by_kind(report, "verdict") == {"tools": "dependent", "examples": "stable"}
    assert report.lists[1]["measured"] < 140


@pytest.fixture
def command(cli):
    jsonl.write("log.jsonl", log(8))
    Path("app.py").write_text("from tests.support.application import model\nask = model('tools')\nsame = len")
    return lambda *flags: cli("scan", "log.jsonl", *flags)


def test_the_command_lists_and_then_measures_one_list(command):
    listed = json.loads(command("--json").out)
    assert (listed["kind"], listed["cases"], len(listed["lists"])) == ("scan", 40, 6)
    assert all(each["id"] in command().out for each in listed["lists"])
    flags = ("--model", "app.py:ask", "--no-cache", "--list", listed["lists"][0]["id"])
    done = command(*flags, "--out", "out", "--fail-above", 0.1)
    result = json.loads(Path("out/scan.json").read_text())
    assert (done.code, [each.get("verdict") for each in result["lists"]]) == (1, ["dependent", *[None] * 5])
    assert {each.name for each in Path("out").iterdir()} >= {
        "scan.json",
        "calls.jsonl",
        "policy.json",
        "report.html",
    }
    assert "--policy out/policy.json" in done.out + done.err
    low, high = json.loads(command(*flags, "--dry-run", "--json").out)["requests"]
    assert low <= result["usage"]["calls"] <= high


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--list tools-000000", "no list 'tools-000000'"),
        ("--fail-above 0.1", "add --model"),
        ("--model app.py:ask --by app.py:same --judge app.py:ask", "keep one"),
        ("--model app.py:ask --by len", "FILE.py:NAME"),
        ("--model app.py:ask --fail-below 0.5", "`expected`"),
    ],
)
def test_refused(command, flags, words):
    done = command(*flags.split())
    assert (done.code, done.out, words in done.err) == (2, "", True)


def test_the_lists_of_real_logs(shared):
    """No list in their prompts is a set."""
    found = Counter()
    for path in (shared / "logs").glob("*.json*"):
        if not path.stem.endswith(("output", "results")):
            found.update((each["kind"], each["scale"]) for each in scan(path).lists)
    assert found.keys() == {("tools", False), ("enum", False), ("enum", True), ("other", False)}
    assert found["tools", False] == 9


def test_the_example_s_log(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "help_desk.py"))
    records = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert by_kind(scan(records), "cases") == {"menu": 15, "examples": 15, "other": 15}
