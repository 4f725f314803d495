"""Options that several commands share."""

import argparse
from pathlib import Path


def add_stores(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--read-only", action="store_true", help="only view: never collect, probe or act")
    parser.add_argument(
        "--store",
        metavar="PATH",
        type=Path,
        action="append",
        default=[],
        help="view this store (its file or folder) read-only; repeat for several shards",
    )


def add_screen(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--theme", choices=("auto", "dark", "light", "terminal"), help="colours")
    parser.add_argument("--ascii", action="store_true", help="draw with ASCII only")
    parser.add_argument("--no-mouse", action="store_true", help="leave the mouse to the terminal")


def add_listeners(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--otlp-grpc", metavar="HOST:PORT", help="default 127.0.0.1:14317")
    parser.add_argument("--otlp-http", metavar="HOST:PORT", help="default 127.0.0.1:14318")
