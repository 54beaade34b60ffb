import argparse

from torchship.cli.options import add_settings, add_verbosity, context_from, settings_from
from torchship.cli.reporting import add_format, print_report
from torchship.reports.text import Verdict
from torchship.workflows.check import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="An exe, DLL, pyd, folder, zip, wheel, Python environment or requirement. Several are one deployment.",
    )
    parser.add_argument(
        "--host", metavar="PROGRAM", help="The program, or its folder, that loads the DLLs as plug-ins."
    )
    parser.add_argument(
        "--altered-search-path", action="store_true", help="The host has a plug-in's own folder searched."
    )
    add_settings(parser, "models", "cpu", "vc_runtime", "index_url", "ignore")
    add_format(parser)
    add_verbosity(parser)


def execute(options: argparse.Namespace) -> int:
    report = check(
        options.paths,
        host=options.host,
        altered_search_path=options.altered_search_path,
        settings=settings_from(options),
        context=context_from(options),
    )
    return print_report(options, report, Verdict("No errors for a clean Windows", "Not fit for a clean Windows"))
