"""`anyorder serve` on loopback: one client against many, on a shared menu, with the cache off.

Every request has a text of its own, so none is merged with another. Memory is read from /proc (Linux only).
"""

import argparse
import random
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
from banking import small_menu
from processes import resident_bytes, serving


def measure(url: str, pid: int, arguments: argparse.Namespace) -> None:
    rows = small_menu(arguments.file, labels=77, texts=10**6)
    criteria = dict.fromkeys(option.description for option in rows[0].criterion.options[: arguments.labels])
    question = {"type": "choice", "instructions": "Which label fits the text best?", "criteria": criteria}

    # Other texts for each side, or the engine would reuse them, dealt by length to make the work equal.
    usable = dict.fromkeys(row.state for row in rows if len(row.state.split()) <= arguments.most_words)
    ranked = sorted(list(usable)[: 2 * arguments.turns * arguments.requests], key=len)
    dealt = [random.Random(0).sample(side, len(side)) for side in (ranked[::2], ranked[1::2])]

    def ask(text: str) -> tuple[bool, float]:
        started = time.perf_counter()
        reply = client.post("/v1/systemone", json={"model": "m", "state": text, "questions": {"q": question}})
        return reply.is_success, time.perf_counter() - started

    print(
        "| turn | clients | requests a second | median wait | longest | failed | memory |\n"
        + "|---" * 7
        + "|"
    )
    seconds = dict.fromkeys((1, arguments.clients), 0.0)
    with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
        ask("Warming up.")
        for turn in range(arguments.turns):
            for clients in list(seconds)[:: -1 if turn % 2 else 1]:
                texts = dealt[clients != 1][turn :: arguments.turns]
                started = time.perf_counter()
                with ThreadPoolExecutor(clients) as pool:
                    good, waits = zip(*pool.map(ask, texts), strict=True)
                seconds[clients] += (took := time.perf_counter() - started)
                print(
                    f"| {turn + 1} | {clients} | {len(texts) / took:.2f} | {np.median(waits):.1f} s "
                    f"| {max(waits):.1f} s | {good.count(False)} | {resident_bytes(pid) / 1e6:,.0f} MB |",
                    flush=True,
                )
    print(f"\n{arguments.clients} clients: {seconds[1] / seconds[arguments.clients]:.2f}x the rate of one.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="BANKING77's test.csv")
    parser.add_argument("--model", required=True)
    parser.add_argument("--method", default="fast")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--layout", default="menu_first")
    parser.add_argument("--labels", type=int, default=4)
    parser.add_argument("--most-words", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--requests", type=int, default=64, help="in each turn")
    parser.add_argument("--turns", type=int, default=2)
    arguments = parser.parse_args()

    flags = [f"--{name}={getattr(arguments, name)}" for name in ("model", "method", "dtype", "layout")]
    with serving("-m", "anyorder", "serve", "--port", "0", "--no-cache", *flags) as (url, pid):
        measure(url, pid, arguments)


if __name__ == "__main__":
    main()
