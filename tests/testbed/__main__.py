"""The test bed's command line."""

import argparse
import os
import sys
from pathlib import Path

from .cluster import LEVELS, Cluster
from .processes import BedError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.testbed", description="A real Kubernetes cluster.")
    actions = parser.add_subparsers(dest="action", required=True)
    up = actions.add_parser("up", help="start a cluster, and print the path of its kubeconfig")
    execute = actions.add_parser("exec", help="run a command in the cluster's network, with kubectl at hand")
    down = actions.add_parser("down", help="stop a cluster and remove its folder")
    for action in (up, execute, down):
        action.add_argument("folder", type=Path)
    up.add_argument("level", nargs="?", choices=LEVELS, default="control")
    execute.add_argument("program")
    execute.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    cluster = Cluster(args.folder)
    if args.action == "up":
        cluster.up(args.level)
        print(cluster.kubeconfig)
    elif not cluster.exists:
        raise BedError(f"{cluster.folder} holds no cluster")
    elif args.action == "down":
        cluster.down()
    else:
        argv = [*cluster.prefix, args.program, *args.arguments]
        os.execvpe(argv[0], argv, os.environ | cluster.env)


if __name__ == "__main__":
    try:
        main()
    except (BedError, OSError) as error:
        sys.exit(f"test bed: {error}")
