import argparse
from dataclasses import asdict
from pathlib import Path

from torchship.cli.options import add_settings, add_verbosity, context_from, settings_from
from torchship.cli.reporting import add_format, style_from
from torchship.errors import TorchshipError
from torchship.reports import inspection as as_text
from torchship.reports import json
from torchship.system.atomic import locked, write_if_changed
from torchship.workflows.inspect import inspect


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="Anything that `check` takes.")
    parser.add_argument("--ops", action="store_true", help="List the operators that it registers, by namespace.")
    parser.add_argument("--html", type=Path, metavar="FILE", help="Also write a page with a graph and a treemap.")
    add_settings(parser, "index_url")
    add_format(parser, ("text", "json"))
    add_verbosity(parser)


def execute(options: argparse.Namespace) -> int:
    if options.html and options.html.exists() and options.html.suffix.lower() not in (".html", ".htm"):
        raise TorchshipError(f"{options.html} exists, and is no web page", "Name a file that ends in .html.")
    context = context_from(options)
    inspection = inspect(options.paths, operators=options.ops, settings=settings_from(options), context=context)
    if options.html:
        from torchship.reports import html

        with locked(context, options.html.resolve()):
            write_if_changed(options.html, html.render(inspection))
        context.progress.step(f"Wrote {options.html}")
    if options.format == "json":
        print(json.render(inspection.report, {k: v for k, v in asdict(inspection).items() if k != "report"}))
    else:
        print(as_text.render(inspection, style_from(options)))
    return 0
