"""How the time and memory of ``analyze()`` grow when a script becomes ten times as large.

Linear growth gives ratios near 10. Times are CPU time, best of three; memory is Python's peak.
"""

from __future__ import annotations

import gc
import sys
import time
import tracemalloc

from tests.sql.shapes import SHAPES, Shape


def measure(shape: Shape, size: int) -> tuple[float, int]:
    run, times = shape.prepared(size), []
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        result = run()
        times.append(time.process_time() - start)
        assert len(result.edges) == shape.edges(size) and not result.problems, result.problems
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times), peak


def main() -> None:
    print("| Script | Size | Time | Memory | Time against a tenth | Memory against a tenth |")
    print("|---|---|---|---|---|---|")
    for name, shape in SHAPES.items():
        if all(word in name for word in sys.argv[1:]):
            small_time, small_peak = measure(shape, shape.size // 10)
            seconds, peak = measure(shape, shape.size)
            print(
                f"| {name} | {shape.size:,} | {seconds:.2f} s | {peak / 1e6:.0f} MB"
                f" | {seconds / small_time:.1f} | {peak / small_peak:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
