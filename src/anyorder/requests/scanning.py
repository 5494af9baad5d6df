"""From an application's logs to its lists, and to one study of them all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any

from anyorder import orders
from anyorder.chats.logs import group_of
from anyorder.core.canonical import content_hash
from anyorder.core.cases import Case
from anyorder.core.gate import Evidence
from anyorder.core.options import Gate, RunOptions, takes_run_options
from anyorder.core.planning import Planner
from anyorder.core.policy_model import MeasuredModel
from anyorder.core.report import total_failure
from anyorder.core.sender import ModelSender, estimate_cost
from anyorder.core.study import Study, study
from anyorder.core.task import Obstacle
from anyorder.core.verdict import OrderEffect
from anyorder.errors import DataError, brief, check_count, nearest, option
from anyorder.files.inputs import PathLike, one_or_several
from anyorder.formatting import counted
from anyorder.models.cache.store import mean_reply_tokens
from anyorder.models.cost_estimate import CostEstimate
from anyorder.models.loading import as_model
from anyorder.models.messages import text_of
from anyorder.models.model import Model
from anyorder.models.spec import ModelSpec
from anyorder.models.usage import Usage, usage_of
from anyorder.reports.progress import showing
from anyorder.requests import findings
from anyorder.requests.advice import judged_effects, verdict_of
from anyorder.requests.answers import Answer
from anyorder.requests.loading import Logs
from anyorder.requests.moving import ListCase, tools_of
from anyorder.requests.places import NO_CHOICE, Place, Places
from anyorder.requests.sameness import ByFunction, ByJudge, JudgedSender, judge_estimate
from anyorder.requests.scan_report import Scanned, ScanReport, listing_report, part_of, scan_report
from anyorder.requests.task import FREE_TEXT, ListTask, answer_in, free_text_fix, is_free_text

PURPOSE = "replay a request"
SAMPLE = 200  # requests for each list, unless the user says how many
_AT_A_TIME = 32  # calls read, and then searched: a tenth quicker than one by one
_PROBED = 5  # requests of a list, to see whether its replies are free text


def _left_out(reasons: Mapping[str, int]) -> list[str]:
    return [f"Left out {counted(count, 'request')} {why}." for why, count in reasons.items()]


def tool_cases(logs: Logs, run: RunOptions) -> tuple[list[Case[ListCase]], list[str]]:
    """The distinct requests that leave the model a choice of tools, as one list; and notes on the others."""
    cases: dict[bytes, ListCase] = {}
    left_out: Counter[str] = Counter()
    for case in (ListCase(call, tools_of(call)) for call in logs):
        if case.call.unsent or not case.can_move:
            left_out[case.call.unsent or "with no choice between two function tools"] += 1
        elif cases.setdefault(case.digest, case) is not case:
            # Copies would share their replies, and so count the same evidence twice.
            left_out["equal to an earlier one"] += 1
        if len(cases) == run.limit:
            break
    if not cases:
        cause = f"{logs.name} has no request that offers a choice between two function tools."
        raise DataError(
            " ".join([cause, *_left_out(left_out)]),
            "give requests with their `tools`, or list the tools for all of them with --tools FILE.",
        )
    taken = run.select(cases.values(), lambda case: content_hash(str(run.seed), case.digest.hex()))
    return [Case(case.call.id, case, case.digest, case.call.group) for case in taken], _left_out(left_out)


def _groups(cases: Sequence[ListCase]) -> dict[ListCase, str | None]:
    """Requests that open alike are one conversation, unless what they share is examples or a set greeting."""
    alike: dict[str | None, dict[ListCase, list[str]]] = defaultdict(dict)
    for case in cases:
        messages = case.call.messages
        if case.call.group == group_of({"messages": messages}, messages):
            asked = [text_of(each["content"]) for each in messages if each["role"] == "user"]
            alike[case.call.group][case] = asked
    groups = {case: case.call.group for case in cases}
    for members in alike.values():
        shared = min(orders.common_length(asked, next(iter(members.values()))) for asked in members.values())
        own = {case: "".join(asked[shared : shared + 1]) for case, asked in members.items()}
        if len(set(own.values()) - {""}) > 2:
            groups |= {case: content_hash(text).hex()[:16] for case, text in own.items()}
    return groups


def _chosen(places: Sequence[Place], wanted: Sequence[str]) -> list[Place]:
    ids = [place.id for place in places]
    for name in wanted:
        if name not in ids:
            fix = f"give an id that a scan with no model shows.{nearest(name, ids)}"
            raise DataError(f"The logs have no list {brief(name)}.", fix)
    return [place for place in places if (place.id in wanted if wanted else place.kind != "other")]


def _evidence(gate: Gate, so_far: Study[ListCase]) -> Evidence:
    """For `until_decided`. A list that depends on order settles a gate, but not the others' verdicts."""
    parts = [part_of(so_far, name) for name in {case.input.list_id for case in so_far.cases}]
    if gate.fail_above is None and gate.fail_below is None:
        parts = [part for part in parts if not part.trials or verdict_of(part) != "dependent"] or parts
    effects = [judged_effects(part) if part.trials else [OrderEffect("")] for part in parts]
    grades = [grade for part in parts if part.trials for grade in findings.grades(part)]
    return Evidence([each for own in effects for each in own], grades, so_far.task.unit)


class Scan:
    """It reads the logs at once. With `will_measure`, it keeps a sample of each list's requests."""

    def __init__(
        self,
        logs: Logs,
        run: RunOptions,
        wanted: Sequence[str],
        order_count: int,
        repeats: int,
        *,
        will_measure: bool,
    ) -> None:
        check_count("orders", order_count, least=2)
        check_count("repeats", repeats, least=1)
        self._run, self._orders, self._repeats = run, order_count, repeats
        sample = (run.sample or run.limit or SAMPLE) if will_measure else 0
        found = Places(sample=sample, seed=run.seed, samples_others=bool(wanted))
        calls = islice(logs, run.limit)
        while some := list(islice(calls, _AT_A_TIME)):
            for call in some:
                found.add(call)
        self._calls, self._places, self._notes = found.calls, found.found(), _left_out(found.unsent)
        self._chosen = _chosen(self._places, wanted)
        self.cases = [case for place in self._chosen for case in self._cases(place)]
        is_cut = any(place.tally.cases > len(place.tally.sample) == SAMPLE for place in self._chosen)
        if is_cut and not (run.sample or run.limit):
            self._notes.append(
                f"Each list was measured on at most {SAMPLE} requests. {option('sample')} sets that."
            )

    @staticmethod
    def _cases(place: Place) -> list[Case[ListCase]]:
        groups = _groups(place.cases())
        return [
            Case(f"{place.id}/{case.call.id}", case, case.digest, group) for case, group in groups.items()
        ]

    def task(self, sameness: ByFunction | ByJudge | None = None) -> ListTask:
        return ListTask(self.cases, order_count=self._orders, repeats=self._repeats, sameness=sameness)

    def listing(self) -> ScanReport:
        return listing_report(self._calls, list(map(Scanned, self._places)), self._notes, {})

    def estimates(self, model: ModelSpec, judge: ModelSpec | None) -> list[tuple[CostEstimate, ModelSpec]]:
        if not self.cases:
            return [(CostEstimate(), model)]
        own = estimate_cost(self.task(), self.cases, self._run, model.reply_cap)
        if not judge:
            return [(own, model)]
        calls = Planner(self.task(), self.cases, self._run.seed).most()
        written = own.likely_reply_tokens(mean_reply_tokens(model.name))
        return [(own, model), (judge_estimate(calls, model.reply_cap, written, judge.reply_cap), judge)]

    def _in_free_text(self, sender: ModelSender) -> set[str]:
        """A few requests show whose replies cannot be compared, so that the rest are not paid for."""
        by_list = groupby(
            (case.input for case in self.cases if case.input.is_open), lambda each: each.list_id
        )
        probed = [case for _, cases in by_list for case in islice(cases, _PROBED)]
        with showing("calls", visible=False) as progress, sender.budget.enforced():
            replies = sender.send([case.call.replay() for case in probed], progress)
        is_free: dict[str, list[bool]] = defaultdict(list)
        for case, reply in zip(probed, replies, strict=True):
            if isinstance(answer := answer_in(reply, case, orders.identity(len(case.names))), Answer):
                is_free[case.list_id].append(is_free_text(case, answer))
        return {name for name, each in is_free.items() if all(each)}

    def _scanned(self, place: Place, done: Study[ListCase] | None, in_free_text: set[str]) -> Scanned:
        if place not in self._chosen:
            return Scanned(place)
        if done and place.id in done.effects:
            return Scanned(place, part_of(done, place.id), order_count=self._orders)
        if place.id in in_free_text:
            reason = f"its replies are free text, which is not compared word for word; {free_text_fix()[:-1]}"
            return Scanned(place, obstacle=Obstacle(FREE_TEXT, reason))
        if place.tally.sample:
            return Scanned(place, obstacle=Obstacle("unasked", "the run ended before its requests"))
        why = place.tally.left_out.most_common(1)[0][0]
        obstacle = Obstacle("unsent", f"it has only requests {why}")
        return Scanned(place, obstacle=None if set(place.tally.left_out) == {NO_CHOICE} else obstacle)

    def measure(
        self, model: Model, before: Usage, gate: Gate, same: ByFunction | ByJudge | None
    ) -> tuple[Study[ListCase] | None, ScanReport]:
        """`before` is what the model had spent before. With no list to measure, there is no study."""
        run, measured = self._run, MeasuredModel.of(model)
        sender = ModelSender(model, run, before)
        in_free_text = set() if same else self._in_free_text(sender)
        self.cases = [case for case in self.cases if case.input.list_id not in in_free_text]
        task = self.task(same)
        if isinstance(same, ByJudge):
            sender = JudgedSender(model, run, before, same, task, self.cases)
        done = study(task, self.cases, sender, run, gate, partial(_evidence, gate)) if self.cases else None
        lists = [self._scanned(place, done, in_free_text) for place in self._places]
        judge = same.model.info.name if isinstance(same, ByJudge) else None
        of_judge = sender.judge_usage if isinstance(sender, JudgedSender) else None
        more = model.info.saved() | {
            "settings": {
                "orders": self._orders,
                "repeats": self._repeats,
                "margin": task.margin,
                "judge": judge,
            },
            "usage": sender.usage.to_dict(),
            "judge_usage": of_judge and of_judge.to_dict(),
        }
        if not done:
            return None, listing_report(self._calls, lists, self._notes, more)
        return done, scan_report(self._calls, lists, done, measured.after(model), self._notes, more)


def check_sameness(by: object, judge: object) -> None:
    if by is not None and judge is not None:
        raise DataError(f"Both {option('by')} and {option('judge')} were given.", "keep one of the two.")


@takes_run_options
def scan(
    logs: Any,
    model: Any = None,
    *,
    list: str | Sequence[str] = (),
    by: Callable[[str], Any] | str | None = None,
    judge: Any = None,
    orders: int = 4,
    repeats: int = 2,
    tools: PathLike | None = None,
    fields: Mapping[str, str] | None = None,
    encoding: str | None = None,
    **options: Any,
) -> ScanReport:
    """Find the lists in an application's logged requests, and measure which decide the answer by their order.

    With no `model` it lists what it found, and calls nothing. No tool is ever run.

    - `logs`: a file, a folder, a list of files, or records.
    - `model`: a name, the result of `load_model` or `chat_model`, or a function from messages to a reply.
    - `list`: the ids of the lists to measure. The default is all but those of kind `other`.
    - `by`: a function of a reply's text. Replies for which it returns the same are the same answer.
    - `judge`: a model that says whether two replies are the same. Without either, free text is not compared.
    - `orders`, `repeats`: balanced orders beside the given one, and calls in each.
    - `tools`: a JSON file with the tools for every request.
    - `fields`, `encoding`: as in `load_decisions`, with the roles of `anyorder scan --help`.

    `sample` is for each list, and is 200 by default. `limit` takes the first logged calls.
    """
    check_sameness(by, judge)
    run = RunOptions.of(options)
    same: ByFunction | ByJudge | None = None if by is None else ByFunction(by)
    source = Logs(logs, tools=tools, fields=fields, encoding=encoding, skip_bad=run.skip_bad)
    found = Scan(source, run, one_or_several(list), orders, repeats, will_measure=model is not None)
    if model is None:
        return found.listing()
    loaded = as_model(model, PURPOSE, takes_function=True, **run.of_model)
    if judge is not None:
        judging = as_model(judge, "compare replies", takes_function=True, **run.of_judge.of_model)
        same = ByJudge(judging, usage_of(judge))
    done, report = found.measure(loaded, usage_of(model), Gate(), same)
    if error := done and total_failure(done):
        raise error
    return report
