"""`make bench`: plsa beside its peers. Each section that runs replaces its table in docs/benchmarks.md."""

import os
import re
import sys
import time
from pathlib import Path

from tests.benchmarks import cluster, commands, quality, speed
from tests.benchmarks.harness import HEADER, LINES, ROOT, SAMPLES, WORK, MissingError, plsa, show

PAGE = ROOT / "docs/benchmarks.md"
TABLES_HEADING = "\n## The tables\n"
SECTIONS = {
    section.__name__: section
    for section in (
        speed.engine,
        commands.commands,
        speed.library,
        speed.shapes,
        speed.reading,
        speed.neighbours,
        quality.perplexity,
        quality.meaning,
        quality.recommending,
        quality.future,
        speed.scale,
        cluster.cluster,
        quality.embeddings,
    )
}


def machine():
    """The cores, the CPU and its widest vectors, in words."""
    cpu_info = Path("/proc/cpuinfo").read_text()
    model_name = re.search(r"model name\s*: (.+)", cpu_info)
    text = f"{len(os.sched_getaffinity(0))} cores of {model_name[1] if model_name else os.uname().machine}"
    if "avx512f" in cpu_info:
        return f"{text} with AVX-512"
    return f"{text} with AVX2" if "avx2" in cpu_info else text


def record(section, table):
    """Put `table` on the page in place of that section's earlier one."""
    introduction, _, tables_text = PAGE.read_text().partition(TABLES_HEADING)
    tables = dict(re.findall(r"^### (\w+)\n(.*?)(?=^### |\Z)", tables_text, re.MULTILINE | re.DOTALL))
    tables[section] = table
    in_order = [f"\n### {name}\n\n{tables[name].strip()}\n" for name in SECTIONS if name in tables]
    PAGE.write_text(introduction + TABLES_HEADING + "".join(in_order))


def main(names):
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"no section {', '.join(unknown)}; there are: {' '.join(SECTIONS)}")
    WORK.mkdir(exist_ok=True)
    plsa("train", SAMPLES / "corpus.txt", "-m", WORK / "model")
    began = time.monotonic()
    skipped = []
    for name in names or SECTIONS:
        LINES.clear()
        print(f"\n{name}, after {(time.monotonic() - began) / 60:.1f} minutes", flush=True)
        show(f"On {machine()}.", "", commands.HEADER if name == "commands" else HEADER)
        try:
            SECTIONS[name]()
        except MissingError as error:
            print(f"skipped the rest of {name}, and kept its table: {error}", file=sys.stderr)
            skipped.append(name)
        else:
            record(name, "\n".join(LINES))
    print(f"\nall took {(time.monotonic() - began) / 60:.1f} minutes")
    if skipped:
        sys.exit(f"not finished: {' '.join(skipped)}")


main(sys.argv[1:])
