# SPDX-License-Identifier: MIT
"""Generated traces with samples, whose times are in microseconds, and the guide to profiling."""
import re

from harness.programs import ROOT
from harness.scheduler import US, Scheduler


class Sampled(Scheduler):
    def __init__(self, tasks, event="cpu-clock", cpus=2):
        super().__init__(tasks, cpus)
        self.samples = self.add_instance("samples")
        self.make_sample = self.add_format(
            "flyrec", "sample",
            ["u64 ip", "u64 period", "__data_loc char[] kernel", "__data_loc char[] user"],
            f'"{event}=%llu ip=0x%llx kernel=[%s] user=[%s]", REC->period, REC->ip, '
            '__get_str(kernel), __get_str(user)')

    def sample(self, at, pid, user, kernel="", count=1, cpu=0, every=1000, period=1000 * US):
        """Adds `count` samples, and returns when the next is due."""
        event = self.make_sample(pid, period=period, user=user, kernel=kernel)
        for number in range(count):
            self.samples.cpu(cpu).event((at + number * every) * US, event)
        return at + count * every


PROCESSES = 0xf10a
TEMPLATE = "std::vector<int, std::allocator<int> >::operator<(int)"


def two_programs():
    """100 samples of work, each of 1 ms, and 7 of an idle CPU."""
    trace = Sampled({10: "app", 11: "helper", 20: "other"})
    trace.add_option(PROCESSES, "10 10\n11 10\n20 20\n")
    at = trace.sample(1000, 10, "leaf < walk < walk < walk < main", count=50)
    at = trace.sample(at, 10, "walk < walk < main", count=15)
    at = trace.sample(at, 11, f"{TEMPLATE} < [cut]", count=10)
    at = trace.sample(at, 10, "read < main", "leaf < ksys_read", count=5)
    trace.sample(at, 20, "spin < main", count=20)
    trace.sample(1000, 0, "", "default_idle < do_idle", count=7, cpu=1)
    return trace


def profiling_guide():
    """Its program, the commands that need no probes, and those that do."""
    text = (ROOT / "Documentation/profiling-cpp.md").read_text()
    blocks = re.findall(r"```sh\n(.*?)```", text, re.S)
    return (re.search(r"```cpp\n(.*?)```", text, re.S)[1],
            "".join(block for block in blocks if "probe" not in block),
            "".join(block for block in blocks if "probe" in block))
