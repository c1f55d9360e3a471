"""The guests are the machines that the other tests take them for."""
import signal
import subprocess

import pytest

from guests import MACHINES


@pytest.mark.parametrize("machine, page_size, address_bits, signs", [
    ("4k", 4096, 48, 1), ("16k", 16384, 52, 1), ("unsigned", 4096, 48, 0),
    ("parallel", 16384, 52, 1)])
def test_machines(tally, build, machine, page_size, address_bits, signs):
    facts = tally.run(build("machine_facts_aarch64.c")).split()
    assert [int(fact) for fact in facts] == [page_size, address_bits, signs, MACHINES[machine].cpus]
    assert tally.run("/busybox/ls", "/sys/class/net").split() == ["lo"]


def test_input_output_and_status_pass(user_tally):
    data = bytes(range(256)) * 2000
    process = user_tally.spawn("sh", "-c", "cat; id -u >&2; exit 3", stdin=subprocess.PIPE,
                               text=False)
    result = user_tally.finish(process, 3, data)
    assert (result.stdout, result.stderr) == (data, b"65534\n")


def test_signals_pass(tally):
    process = tally.spawn("sh", "-c", "echo $$; exec sleep 100")
    assert int(process.stdout.readline()) == process.pid
    process.terminate()
    tally.finish(process, -signal.SIGTERM)
