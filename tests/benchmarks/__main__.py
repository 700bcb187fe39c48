"""`make bench`: one table of plsa beside its peers. Name sections to run only those."""

import sys

from tests.benchmarks import quality, speed
from tests.benchmarks.harness import HEADER, SAMPLES, WORK, MissingError, plsa

SECTIONS = {
    section.__name__: section
    for section in (
        speed.engine,
        speed.commands,
        speed.library,
        speed.shapes,
        speed.reading,
        quality.perplexity,
        quality.meaning,
        quality.recommending,
        speed.scale,
        quality.embeddings,
    )
}


def main(names):
    if unknown := set(names) - SECTIONS.keys():
        sys.exit(f"no section {', '.join(unknown)}; there are: {' '.join(SECTIONS)}")
    WORK.mkdir(exist_ok=True)
    plsa("train", SAMPLES / "corpus.txt", "-m", WORK / "model")
    print(HEADER, flush=True)
    for name in names or SECTIONS:
        try:
            SECTIONS[name]()
        except MissingError as error:
            print(f"skipped the rest of {name}: {error}", file=sys.stderr)


main(sys.argv[1:])
