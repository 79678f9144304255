"""`python -m benchmarks NAME [arguments]`. Only the benchmark that is named is imported.

Each is a module with `add_arguments(parser)`, and `run`, which takes those arguments by name.
"""

import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module

import benchmarks

BENCHMARKS = {
    "scale": "every stage at the paper's size, beside its peers",
    "commands": "the time and peak memory of each command",
    "hydration": "reading a dump of X API lines",
    "encoding": "encoding, beside sentence-transformers",
    "gpu": "the GPU tests and encoding, on a machine with no network",
    "serving": "latency and throughput, beside a plain server",
    "table": "the rate and memory of tagging a million rows",
    "live": "posts that arrive while a server runs: recall, delay, latency and memory",
    "erasure": "an erasure, beside a rebuild",
    "rankers": "recall@5 of the learned ranker's rivals and ablations",
    "composer": "what the rules of serving gain and cost, and a keystroke's time",
    "silence": "off-topic posts that get no suggestion, and the recall that this costs",
    "completion_weights": "fits the weights that completion is shipped with",
    "trends": "whether trends foresee use and find what is planted, and their time",
    "change": "the methods of semantic change, against a gold ranking",
    "profiles": "grammatical profiling, from its authors' counts",
    "timeline": "how often a planted change is dated correctly",
    "adapt": "every adaptation method at one budget",
}


def main(command_line: list[str]) -> None:
    parser = ArgumentParser("python -m benchmarks", description=benchmarks.__doc__)
    names = parser.add_subparsers(dest="name", metavar="NAME", required=True)
    parsers = {
        name: names.add_parser(name, help=summary, formatter_class=RawDescriptionHelpFormatter)
        for name, summary in BENCHMARKS.items()
    }
    name = parser.parse_args(command_line[:1]).name
    benchmark, parser = import_module(f"benchmarks.{name}"), parsers[name]
    parser.description = benchmark.__doc__
    benchmark.add_arguments(parser)
    benchmark.run(**vars(parser.parse_args(command_line[1:])))


if __name__ == "__main__":
    main(sys.argv[1:])
