"""`fast` against llama-server, on the same listings and threads, with the server's prompt cache on.

The server gets the token ids of the listings that `fast` read, sorted so that its cache hits most, and writes
one token for each. It is tried with one client and with several. Loading is not timed.
"""

import argparse
import re
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import httpx
import torch
from meters import machine

import anyorder as ao
from anyorder.models.local.model import LocalModel


def ours(name: str, dtype: str, rows: list[ao.Decision]) -> tuple[float, int, list[list[int]]]:
    """Seconds, tokens computed, and the ids of the listings."""
    model = ao.load_model(name, dtype=dtype, device="cpu", cache=False)
    ao.Decider(model, "sorted").decide(rows[:1])  # warms up
    decider, before = ao.Decider(model.fresh(), "fast"), model.tokens_computed
    with mock.patch.object(LocalModel, "_score", autospec=True, side_effect=LocalModel._score) as score:
        started = time.perf_counter()
        decider.decide(rows)
        seconds = time.perf_counter() - started
    queries = (query for call in score.call_args_list for query in call.args[1].values())
    listings = sorted(query.prompt.tolist() for query in queries)
    return seconds, model.tokens_computed - before, listings


@contextmanager
def serving(gguf: str, slots: int):
    threads = torch.get_num_threads()
    command = (
        f"llama-server --host 127.0.0.1 --port 0 -t {threads} -tb {threads} -np {slots} -c {1024 * slots} -m"
    )
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen([*command.split(), gguf], stdout=log, stderr=log) as server,
    ):
        try:
            while not (
                address := re.search(r"listening on (http://\S+)", Path(log.name).read_text(errors="replace"))
            ):
                if server.poll() is not None:
                    raise SystemExit(Path(log.name).read_text(errors="replace"))
                time.sleep(0.1)
            with httpx.Client(base_url=address[1], timeout=600, trust_env=False) as client:
                while client.get("/health").is_error:
                    time.sleep(0.1)
                yield client
        finally:
            server.terminate()


def theirs(gguf: str, clients: int, listings: list[list[int]]) -> tuple[float, int]:
    """Each client has a slot, and a stretch of the listings."""
    with serving(gguf, clients) as client:

        def read(slot: int, prompt: list[int]) -> int:
            body = {"prompt": prompt, "n_predict": 1, "n_probs": 20, "cache_prompt": True, "id_slot": slot}
            return client.post("/completion", json=body).raise_for_status().json()["timings"]["prompt_n"]

        def work(slot: int) -> int:
            start, end = (len(listings) * edge // clients for edge in (slot, slot + 1))
            return sum(read(slot, prompt) for prompt in listings[start:end])

        read(0, listings[0][-8:])  # warms up
        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            tokens = sum(pool.map(work, range(clients)))
        return time.perf_counter() - started, tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    parser.add_argument("--gguf", nargs="+", required=True, help="the same model, converted")
    parser.add_argument("--dtypes", nargs="+", default=["auto", "int8"], help="the first gives the listings")
    parser.add_argument("--clients", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--rows", type=int, default=8)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    rows = ao.load_decisions(arguments.file)[: arguments.rows]
    print(f"{arguments.model}, {len(rows)} rows. {machine(torch.device('cpu'))}.")
    print("| | listings | tokens computed | seconds | ms a listing |\n" + "|---" * 5 + "|")

    def report(name: str, seconds: float, tokens: int, listings: list[list[int]]) -> None:
        count = len(listings)
        print(f"| {name} | {count} | {tokens:,} | {seconds:.2f} | {1000 * seconds / count:.0f} |", flush=True)

    results = {dtype: ours(arguments.model, dtype, rows) for dtype in arguments.dtypes}
    for dtype, result in results.items():
        report(f"anyorder, {dtype}", *result)
    _, _, listings = results[arguments.dtypes[0]]
    for gguf in arguments.gguf:
        for clients in arguments.clients:
            report(f"{Path(gguf).name}, {clients} at once", *theirs(gguf, clients, listings), listings)


if __name__ == "__main__":
    main()
