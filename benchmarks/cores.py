"""What one MD run gains from a second core, in wall time. The machine must be idle.

python benchmarks/cores.py [POTENTIAL ...]
"""

import multiprocessing
import statistics
import sys
import time

from waterorder.core.runtime import configure


def serve(threads: int, pipe) -> None:
    """A thread count holds for a whole process, so each has its own, and they take turns."""
    from kernels import ROOM, liquid  # isort: skip

    configure(threads)
    from waterorder.dynamics.launch import begin
    from waterorder.dynamics.run import Run, Structure, usual_timestep
    from waterorder.io.models.naming import named

    runs = {}
    while True:
        model, molecules = case = pipe.recv()
        if case not in runs:
            start = Structure(*liquid(molecules))
            runs[case] = begin(Run(start, ROOM, timestep=usual_timestep(named(model))), named(model))
            runs[case].advance(1)
        began, steps = time.perf_counter(), 50 * max(2048 // molecules, 1)
        runs[case].advance(steps)
        pipe.send(1000 * (time.perf_counter() - began) / steps)


def timed(pipe, case: tuple[str, int]) -> float:
    pipe.send(case)
    return pipe.recv()


if __name__ == "__main__":
    context, pipes = multiprocessing.get_context("spawn"), []
    for threads in (1, 2):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(threads, theirs), daemon=True).start()
        pipes.append(ours)
    print("| model | molecules | ms per step, one core | two | gain |\n|---|---|---|---|---|")
    for model in sys.argv[1:] or ("tip4p2005", "ttm3f"):
        for molecules in (512, 4096):
            rounds = [[timed(pipe, (model, molecules)) for pipe in pipes] for _ in range(3)]
            one, two = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {model} | {molecules} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)
