"""`make bench`: plsa beside its peers. Each section that runs replaces its table in docs/benchmarks.md."""

import os
import re
import sys
import time
from pathlib import Path

from tests.benchmarks import cluster, commands, quality, speed
from tests.benchmarks.harness import HEADER, LINES, ROOT, SAMPLES, WORK, MissingError, plsa, show

PAGE, TABLES = ROOT / "docs/benchmarks.md", "\n## The tables\n"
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
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)|$", facts)[1] or os.uname().machine
    vectors = " with AVX-512" if "avx512f" in facts else " with AVX2" if "avx2" in facts else ""
    return f"{len(os.sched_getaffinity(0))} cores of {name}{vectors}"


def record(name, text):
    before, _, tables = PAGE.read_text().partition(TABLES)
    found = dict(re.findall(r"^### (\w+)\n(.*?)(?=^### |\Z)", tables, re.MULTILINE | re.DOTALL)) | {
        name: text
    }
    PAGE.write_text(
        before
        + TABLES
        + "".join(f"\n### {own}\n\n{found[own].strip()}\n" for own in SECTIONS if own in found)
    )


def main(names):
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"no section {', '.join(unknown)}; there are: {' '.join(SECTIONS)}")
    WORK.mkdir(exist_ok=True)
    plsa("train", SAMPLES / "corpus.txt", "-m", WORK / "model")
    began, skipped = time.monotonic(), []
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
