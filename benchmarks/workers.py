"""`cyclic` on Dask workers that share this machine's cores in several ways. Loading is not timed."""

import argparse
import logging
import time
import warnings

import distributed

import anyorder as ao


def seconds(arguments: argparse.Namespace, rows: list[ao.Decision], workers: int, threads: int) -> float:
    with distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        model = ao.load_model(arguments.model, device="cpu", scheduler=cluster.scheduler_address, cache=False)
        ao.Decider(model, "cyclic").decide(rows[: 2 * workers])  # has every worker load the model
        decider, started = ao.Decider(model.fresh(), "cyclic"), time.perf_counter()
        decider.decide(rows)
        taken = time.perf_counter() - started
        model.backend.close()
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--model", required=True)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--shapes", nargs="+", default=["1x1", "1x2", "2x1"], help="workers x threads")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    rows, times = ao.load_decisions(arguments.file)[: arguments.rows], []
    print("| workers | threads each | seconds | speed |\n|---|---|---|---|")
    for shape in arguments.shapes:
        workers, threads = map(int, shape.split("x"))
        times.append(seconds(arguments, rows, workers, threads))
        print(f"| {workers} | {threads} | {times[-1]:.1f} | {times[0] / times[-1]:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
