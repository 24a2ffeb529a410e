"""The command as users run it: in a process of its own."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import TEACHLINE, listening
from teachline.client import Client
from tests.waiting import until


def start(line):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*TEACHLINE, *line.split()], text=True, **pipes)


def output(process):
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert "Traceback" not in errors
    return printed


def test_help_imports_nothing_slow():
    code = "import sys, teachline.cli.main as m; m.parse_arguments(['engines']); "
    code += "print(sorted({'numpy', 'grpc', 'rich', 'pydantic'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_commands_start_their_own_server_and_take_turns():
    output(start("learn part --engine shape --from part.png --data data"))
    for process in [start("find part frame.png --json --data data") for _ in range(3)]:
        assert len(json.loads(output(process))["matches"]) == 1


def test_command_uses_the_server_that_has_its_folder(client, server_data, name):
    output(start(f"sets create {name} --data {server_data}"))
    assert client.get_training_set(name).name == name


def test_interrupt_cancels_the_job(client, server, name):
    line = f"learn {name} --engine stencil --from part.png --set learn_seconds=600"
    process = start(f"{line} --server {server.address}")
    next(line for line in process.stderr if line.startswith("Process"))
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert until(client.list_jobs)[0].state == "cancelled"


def test_demo_finds_every_part_exactly():
    printed = output(start("demo"))
    worst = re.search(r"Found all 90 parts. Worst error: (\S+) px, (\S+) degrees", printed)
    assert float(worst[1]) <= 0.05
    assert float(worst[2]) <= 0.03
    picked = re.search(r"Emptied the bin. Worst error: (\S+) mm, (\S+) degrees", printed)
    assert float(picked[1]) <= 0.1
    assert float(picked[2]) <= 0.2
    assert Path("teachline-demo.png").stat().st_size > 10_000


def test_demo_can_keep_serving():
    command = [*TEACHLINE, "demo", "--serve", "--listen", "127.0.0.1:0"]
    with listening(command) as server, Client(server.address) as client:
        assert client.find("demo-bracket", "frame.png").matches
