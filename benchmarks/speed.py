"""Time skml_ext beside its peers, and write the tables in docs/speed.md."""

import sys

from bench import Peers, command_line, markdown, publish, setting
from hot_paths import hot_paths
from limits import limits, start_up, two_cores
from waits import waits
from wide import estimators, tools

SECTIONS = {
    "hot-paths": hot_paths,
    "waits": waits,
    "estimators": estimators,
    "tools": tools,
    "two-cores": two_cores,
    "limits": limits,
    "start-up": start_up,
}

if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    peers = Peers(arguments.peers, arguments.python)
    publish("speed.md", "setting", setting(peers))
    for name in arguments.only:
        table = []
        for row in SECTIONS[name](peers):
            print(*row, sep=" | ", file=sys.stderr, flush=True)
            table.append(row)
        publish("speed.md", name, markdown(table))
