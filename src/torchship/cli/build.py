import argparse
from pathlib import Path

from torchship.cli.bundle import BUNDLE_SETTINGS, print_bundle
from torchship.cli.options import add_settings, add_verbosity, context_from, settings_from
from torchship.cli.reporting import add_format
from torchship.workflows.build import build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", nargs="?", type=Path, default=Path(), metavar="DIR", help="The CMake project.")
    add_settings(parser, "config", "toolchain", "targets", "define", "build_dir", *BUNDLE_SETTINGS)
    parser.add_argument("-j", "--jobs", type=int, metavar="N", help="How many files to compile at once.")
    add_format(parser)
    add_verbosity(parser)


def execute(options: argparse.Namespace) -> int:
    settings = settings_from(options, options.project)
    result = build(options.project, jobs=options.jobs, settings=settings, context=context_from(options))
    return print_bundle(options, result)
