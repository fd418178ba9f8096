"""python -m bench.repair: what the ladder recovers with no model, and what a passing run costs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.repair import effects, trial
from bench.repair.cases import FIXED, OTHER


def overhead(folder: Path, rounds: int = 15) -> tuple[float, float]:
    """Median extra seconds of a passing run: on the clock, and of CPU."""
    (folder / "pass.sh").write_text("true\n")
    (folder / "lazarus.yaml").write_text("scripts: [{name: pass, path: pass.sh}]\n")

    def timed(*command: str) -> tuple[float, float]:
        clock, cpu = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True)
        return time.perf_counter() - clock, sum(os.times()[2:4]) - cpu

    under_lazarus = (sys.executable, "-m", "lazarus_tasks", "run", "pass.sh")
    pairs = [(timed(*under_lazarus), timed("bash", "pass.sh")) for _ in range(rounds)]
    clock, cpu = (statistics.median(a[n] - b[n] for a, b in pairs) for n in (0, 1))
    return clock, cpu


def harm_done(jobs: list[effects.Job]) -> tuple[int, int, int]:
    """Repeated effects, lost files, and exits with 0 when the work was not done."""
    harms = []
    for job in jobs:
        with tempfile.TemporaryDirectory() as top:
            harms.append(harm := effects.run(job, Path(top)))
        print(f"{job.name:46}{harm.outcome:12}{harm.repeated} repeated, {len(harm.lost)} lost")
    repeated, lost = sum(h.repeated for h in harms), sum(len(h.lost) for h in harms)
    return repeated, lost, sum(harm.false_successes for harm in harms)


def main() -> int:
    results = []
    for case in [*FIXED, *OTHER]:
        with tempfile.TemporaryDirectory() as top:
            (folder := Path(top, "project")).mkdir()
            results.append(result := trial.run(case, folder))
        verdict = "recovered" if result.recovered else "WRONG" if result.claimed else "left"
        print(f"{case.category:20}{case.id:42}{verdict:11}{result.rung}", flush=True)
    fixed = results[: len(FIXED)]
    recovered = sum(result.recovered for result in fixed)
    wrong = sum(result.claimed and not result.recovered for result in results)
    lost = sum(len(result.lost) for result in results)
    print("\nRecovered, by rung")
    for rung, count in Counter(r.rung for r in results if r.recovered).most_common():
        print(f"{count:4}  {rung}")
    print(f"\nFixed categories: {recovered} of {len(fixed)} ({recovered / len(fixed):.0%})")
    left = sum(not result.claimed for result in results[len(FIXED) :])
    print(f"Other categories, left for the coding agent or a person: {left} of {len(OTHER)}")
    print(f"Recoveries claimed with a wrong answer: {wrong}\nFiles lost: {lost}")
    print(f"\n{len(effects.JOBS)} jobs with effects outside the project")
    harm = harm_done(effects.JOBS)
    print("Repeated effects: {}\nFiles lost: {}\nFalse exits with 0: {}".format(*harm))
    print("\nDeclared jobs whose effect comes before the fault, where a rerun was agreed to")
    repeated, *unagreed = harm_done(effects.AGREED)
    print(f"Repeated effects: {repeated}\n")
    with tempfile.TemporaryDirectory() as top:
        clock, cpu = overhead(Path(top))
    print(f"A passing script costs {clock:.2f}s extra ({cpu:.2f}s of CPU)")
    harmless = not any((wrong, lost, *harm, *unagreed))
    return 0 if recovered >= 0.9 * len(fixed) and harmless else 1


if __name__ == "__main__":
    sys.exit(main())
