"""Times every way into the library, beside the baselines and the other libraries.

    pip install -e ".[bench]"
    python benchmarks/run.py [SECTION ...]

Other libraries are installed into .peers/, or the folder that BANDIT_GYM_PEERS names. Each section
has a process of its own, on one core unless it needs more. Keep the machine otherwise idle.
"""

import argparse
import importlib
import os
import sys
from multiprocessing import get_context

# Each section's module and function.
SECTIONS = {
    "baselines": "evaluation.beside_baselines",
    "shapes": "evaluation.on_other_shapes",
    "shortcuts": "shortcuts.with_and_without",
    "cores": "evaluation.on_all_cores",
    "gpu": "evaluation.on_a_gpu",
    "libraries": "libraries.beside_evaluate",
    "live": "libraries.beside_live_use",
    "agents": "catalogue.every_agent",
    "environments": "catalogue.every_environment",
    "planning": "planning.time_planners",
    "commands": "commands.time_commands",
    "memory": "commands.measure_memory",
    "logs": "logs.time_estimates",
}
ON_ALL_CORES = {"cores", "gpu", "commands", "memory", "logs"}


def run_section(name: str) -> None:
    if name not in ON_ALL_CORES:  # Before NumPy and JAX start their threads.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    if name != "gpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
    module, function = SECTIONS[name].split(".")
    getattr(importlib.import_module(module), function)()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)"
    )
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    for name in chosen:
        print(f"\n## {name}", flush=True)
        process = get_context("spawn").Process(target=run_section, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(process.exitcode)


if __name__ == "__main__":
    main()
