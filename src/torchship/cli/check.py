import argparse

from torchship.cli.options import add_settings, add_verbosity, context_from, settings_from
from torchship.cli.reporting import add_format, print_report
from torchship.reports.text import Verdict
from torchship.workflows.check import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="An exe, a DLL or a folder. Several are one deployment."
    )
    add_settings(parser, "ignore")
    add_format(parser)
    add_verbosity(parser)


def execute(options: argparse.Namespace) -> int:
    report = check(options.paths, settings=settings_from(options), context=context_from(options))
    return print_report(options, report, Verdict("No errors for a clean Windows", "Not fit for a clean Windows"))
