# SPDX-License-Identifier: MIT
"""Generated traces of a scheduler, told as what each CPU does. Times are in microseconds."""
from harness.tracegen import Id, Trace

US = 1000
RUNNABLE, ASLEEP, BLOCKED, STOPPED, DEAD, IDLE = 0, 1, 2, 4, 16, 128
IRQS_OFF, NEED_RESCHED, HARDIRQ, SOFTIRQ, NMI = 1, 4, 8, 16, 64
CLONE_THREAD = 0x10000


def rt(priority):
    return 99 - priority


class Scheduler(Trace):
    """`tasks` gives each pid a name, or a name and a priority. Every CPU starts idle."""

    def __init__(self, tasks, cpus=2):
        super().__init__()
        tasks = {pid: (task, 120) if isinstance(task, str) else task for pid, task in tasks.items()}
        self.tasks.update({pid: name for pid, (name, _) in tasks.items()})
        self.priorities = {0: 120, **{pid: priority for pid, (_, priority) in tasks.items()}}
        self.cpu_count, self.current, self.types = cpus, [0] * cpus, {}
        self.add_option(Id.UNAME, "Linux host 6.12.0 x86_64")

    def event(self, at, cpu, name, fields, flags=0, /, **values):
        """An event of "SYSTEM:NAME", in the CPU's current task."""
        if name not in self.types:
            self.types[name] = self.add_format(*name.split(":"), fields, '""')
        self.top.cpu(cpu).event(round(at * US), self.types[name](
            self.current[cpu], common_flags=flags, **values))

    def switch(self, at, cpu, following, state=ASLEEP):
        prev = self.current[cpu]
        self.event(at, cpu, "sched:sched_switch", [
            "char prev_comm[16]", "pid_t prev_pid", "int prev_prio", "long prev_state",
            "char next_comm[16]", "pid_t next_pid", "int next_prio"],
            prev_comm=self.tasks.get(prev, "swapper"), prev_pid=prev,
            prev_prio=self.priorities[prev], prev_state=state if prev else RUNNABLE,
            next_comm=self.tasks.get(following, "swapper"), next_pid=following,
            next_prio=self.priorities[following])
        self.current[cpu] = following

    def wake(self, at, cpu, pid, target, flags=0, names=("waking", "wakeup")):
        for name in names:
            self.event(at, cpu, f"sched:sched_{name}", [
                "char comm[16]", "pid_t pid", "int prio", "int target_cpu"], flags,
                comm=self.tasks[pid], pid=pid, prio=self.priorities[pid], target_cpu=target)

    def fork(self, at, cpu, child, target, is_thread=False):
        self.event(at, cpu, "task:task_newtask", ["pid_t pid", "unsigned long clone_flags"],
                   pid=child, clone_flags=CLONE_THREAD * is_thread)
        self.event(at, cpu, "sched:sched_process_fork", ["pid_t child_pid"], child_pid=child)
        self.wake(at, cpu, child, target, names=["wakeup_new"])

    def migrate(self, at, cpu, pid, origin, target):
        self.event(at, cpu, "sched:sched_migrate_task",
                   ["pid_t pid", "int orig_cpu", "int dest_cpu"],
                   pid=pid, orig_cpu=origin, dest_cpu=target)

    def irq(self, at, cpu, name=None):
        """The entry of a handler; or with no name, its exit."""
        if name:
            self.event(at, cpu, "irq:irq_handler_entry", ["int irq", "__data_loc char[] name"],
                       HARDIRQ, irq=9, name=name)
        else:
            self.event(at, cpu, "irq:irq_handler_exit", ["int irq"], HARDIRQ, irq=9)

    def softirq(self, at, cpu, number, end="entry"):
        self.event(at, cpu, f"irq:softirq_{end}", ["unsigned int vec"], SOFTIRQ, vec=number)

    def syscall(self, at, cpu, name, end="enter"):
        self.event(at, cpu, f"syscalls:sys_{end}_{name}", ["int __syscall_nr", "long ret"],
                   __syscall_nr=len(name))

    def request(self, at, cpu, end, flags=0):
        self.event(at, cpu, f"block:block_rq_{end}",
                   ["u32 dev", "u64 sector", "u32 nr_sector", "char rwbs[8]"], flags,
                   dev=8 << 20, sector=64, nr_sector=8, rwbs="W")

    def set_timer(self, at, cpu, due):
        self.event(at, cpu, "timer:hrtimer_start", ["void * hrtimer", "s64 expires"],
                   hrtimer=0x100, expires=due * US)

    def fire_timer(self, at, cpu, flags=HARDIRQ):
        self.event(at, cpu, "timer:hrtimer_expire_entry", ["void * hrtimer", "s64 now"], flags,
                   hrtimer=0x100, now=at * US)

    def timerlat(self, at, cpu, context, latency):
        self.event(at, cpu, "ftrace:timerlat", ["int context", "u64 timer_latency"],
                   0 if context else HARDIRQ, context=context, timer_latency=latency * US)

    def noise(self, at, cpu, kind, start, duration, flags=0, **values):
        """osnoise's clock is a second ahead of the trace's."""
        fields = {"irq_noise": ["int vector", "__data_loc char[] desc"],
                  "thread_noise": ["pid_t pid", "char comm[16]"]}.get(kind, [])
        self.event(at, cpu, f"osnoise:{kind}", ["u64 start", "u64 duration", *fields], flags,
                   start=10**9 + start * US, duration=duration * US, **values)

    def marker(self, at, cpu, text):
        self.event(at, cpu, "ftrace:print", ["unsigned long ip", "char buf[]"], buf=text + "\n")

    def begin(self, at, cpu, name="request"):
        self.marker(at, cpu, f"B|{self.current[cpu]}|{name}")

    def end(self, at, cpu):
        self.marker(at, cpu, f"E|{self.current[cpu]}")

    def trigger(self, at, cpu, text):
        self.event(at, cpu, "flyrec:flyrec_trigger", ["__data_loc char[] text"], text=text)

    def describe(self, text):
        """Adds lines to the description of the recording."""
        self.add_option(0xF109, text + "\n")
