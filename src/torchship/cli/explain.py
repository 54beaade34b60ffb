import argparse

from torchship.rules import manual


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="RULE", help="A rule's name.")


def execute(options: argparse.Namespace) -> int:
    print(manual.page(options.subject), end="")
    return 0
