# SPDX-License-Identifier: MIT
"""stop, restart, reset, clear, show, snapshot, stat, list, stack and options."""
import re
from collections import namedtuple

import pytest

from harness.ftrace import GETPPID

Outcome = namedtuple("Outcome", "status out err")

HELPERS = r"""
# `keep NAME COMMAND...` saves what the command prints, and its exit status.
keep() {
    local name=$1 status=0; shift
    "$@" >$name.out 2>$name.err || status=$?
    echo $status >$name.status
}
both() { local name=$1; shift; keep $name flyrec "$@"; keep stock-$name trace-cmd "$@"; }
X=$T/instances/x Y=$T/instances/y
switches() { echo $(<$T/tracing_on)$(<$X/tracing_on)$(<$Y/tracing_on); }
mark() { for buffer in $T $X $Y; do echo $1 >$buffer/trace_marker; done; }
"""

# A reset chooses "local", but a kernel that doubts its scheduler's clock boots with "global".
USE_LOCAL_CLOCK = r"""clock=$(<$T/trace_clock); clock=${clock#*[}; clock=${clock%]*}
                      [[ $clock == local ]] || echo local >$T/trace_clock"""
RESTORE_CLOCK = "[[ $clock == local ]] || echo $clock >$T/trace_clock"

# Every kind of thing that a reset has to undo, with each resting on another where it can.
CLUTTER = r"""
(cd $T
echo 'p:entry ksys_sync' >>kprobe_events; echo 'r:exit ksys_sync' >>kprobe_events
echo 'p:user /bin/sync:0x1000' >>uprobe_events
echo 'delay u64 lat' >>synthetic_events
# trace-cmd calls a system enabled if each of its events has a trigger.
echo 'p:idle ksys_sync' >>kprobe_events; echo 'idle u64 lat' >>synthetic_events
cd events
echo 'hist:keys=common_pid:t0=common_timestamp' >>syscalls/sys_enter_sync/trigger
echo 'hist:keys=common_pid:l=common_timestamp-$t0:onmatch(syscalls.sys_enter_sync).delay($l)' \
    >>syscalls/sys_exit_sync/trigger
echo 'hist:keys=lat.log2 if lat > 0' >>synthetic/delay/trigger
echo 'enable_event:kprobes:exit:5 if common_pid == 1' >>syscalls/sys_enter_sync/trigger
echo 'stacktrace' >>ftrace/print/trigger
echo 'common_pid == 1' >syscalls/sys_enter_getppid/filter
echo 'no_field == 1' >syscalls/sys_exit_getppid/filter || true
echo 1 >kprobes/entry/enable; echo 1 >signal/enable
cd ..
echo ksys_sync >set_ftrace_filter; echo vfs_open >set_ftrace_notrace
echo 'ksys_sync_helper:traceon:3' >>set_ftrace_filter
echo 'ksys_sync:enable_event:signal:signal_deliver' >>set_ftrace_filter
echo ksys_sync >set_graph_function
for list in set_{event,ftrace}_{,notrace_}pid; do echo 1 >$list; done
echo 1 >tracing_cpumask; echo mono >trace_clock; echo 1 >options/stacktrace
echo function >current_tracer; echo 1 >options/func_stack_trace)
"""


class Control:
    def __init__(self, machine):
        self.machine = machine

    def run(self, script, **keywords):
        """Checks, as Machine.run() does, that `script` leaves tracefs as it was."""
        return self.machine.run(HELPERS + script, before=USE_LOCAL_CLOCK, after=RESTORE_CLOCK,
                                **keywords).stdout.splitlines()

    def __getitem__(self, name):
        status, out, err = (self.machine.text(f"{name}.{part}") for part in Outcome._fields)
        return Outcome(int(status), out, err)

    def out(self, name):
        assert (self[name].status, self[name].err) == (0, ""), name
        return self[name].out

    def marks(self, name):
        return re.findall(r"tracing_mark_write: (.*)", self.out(name))

    def fails(self, name, status, words):
        assert (self[name].status, self[name].out) == (status, ""), name
        assert re.search(words, self[name].err), self[name].err

    def is_like_stock(self, name, tidy=lambda text: text):
        assert self.out(name), name
        assert tidy(self.out(name)) == tidy(self[f"stock-{name}"].out), name


@pytest.fixture
def control(machine):
    return Control(machine)


@pytest.mark.needs("hist triggers")
def test_only_the_buffers_named_are_switched_cleared_and_shown(control):
    switches = control.run(r"""
        mkdir $X $Y; : >$T/trace
        for words in stop restart 'stop -B x' 'stop -a' 'restart -t -B y' 'restart -a'; do
            flyrec $words; switches
        done
        keep missing flyrec stop -t -B x -B z; switches
        mark one; flyrec clear -B x; mark two; flyrec clear; mark $'\e[2Jthree'
        both top show; both x show -B x -f; both cpu show -c 1 -B y
        both settings show --cpumask --current_tracer --buffer_size --ftrace_filter --tracing_on
        mkdir -p /dev/pts; unshare -m sh -c \
            'mount -t devpts none /dev/pts && script -qec "flyrec show" terminal >/dev/null'
        mkfifo /run/piped; flyrec show -p -B y >/run/piped & reader=$!
        keep piped head -3 /run/piped; kill $reader; wait $reader || true; rm /run/piped
        keep consumed flyrec show -B y
        echo hist:keys=common_pid >$X/events/ftrace/print/trigger; mark four
        keep hist flyrec show --hist print --trigger ftrace:print -B x
        keep no-event flyrec show --hist sched_swich
        keep no-cpu flyrec show -c 2
        keep top-only flyrec show -B x --graph_function
        keep subbuf flyrec show --buffer_subbuf_size
        flyrec clear -a; keep cleared cat $T/trace $X/trace
        : >$X/events/ftrace/print/trigger; rmdir $X $Y""")
    assert switches == ["011", "111", "101", "100", "101", "111", "111"]
    control.fails("missing", 2, "there is no instance 'z', only x, y")
    for name in "top", "x", "cpu", "settings":
        control.is_like_stock(name, lambda text: text.replace("\033", r"\x1b"))
    assert control.marks("top") == [r"\x1b[2Jthree"]
    assert control.marks("x") == ["two", r"\x1b[2Jthree"]
    assert r"\x1b[2Jthree" in control.machine.text("terminal")
    assert control.marks("piped") == ["one", "two", r"\x1b[2Jthree"]
    assert control.marks("consumed") == control.marks("cleared") == []
    assert re.search(r"Hits: 1\n(.*\n)*hist:keys=common_pid.*\n$", control.out("hist"))
    control.fails("no-event", 2, "did you mean .*sched_switch")
    control.fails("no-cpu", 2, "no CPU 2; its CPUs are 0 to 1")
    control.fails("top-only", 2, "only the top buffer has set_graph_function")
    if control.machine.kernel.version < (6, 12):
        control.fails("subbuf", 1, "this kernel has no buffer_subbuf_size_kb")
    else:
        assert control.out("subbuf") == "4\n"


def test_snapshots_act_on_one_buffer_and_leave_no_hole(control):
    switches = control.run(r"""
        mkdir $X $Y; : >$T/trace; taskset -p 1 $$ >/dev/null
        mark one; flyrec snapshot -s -B x; switches
        mark two; keep first flyrec snapshot -B x
        flyrec snapshot -s -B x; mark three
        keep live cat $X/trace; keep others cat $T/trace $Y/trace
        both second show -s -B x
        keep keeps flyrec snapshot -s -c 0 -B x; keep third flyrec snapshot -B x
        flyrec snapshot -r -B x; keep emptied flyrec snapshot -B x
        keep one-cpu flyrec snapshot -s -c 0 -B x
        flyrec snapshot -f -B x; keep freed flyrec snapshot -B x
        echo 0 >$X/options/function-trace; echo wakeup_dl >$X/current_tracer
        keep latency flyrec snapshot -s -B x
        : >$T/trace; rmdir $X $Y""")
    assert switches == ["111"]
    control.is_like_stock("second")
    assert control.marks("first") == ["one"]
    assert control.marks("second") == ["two"]
    assert control.marks("live") == ["three"]
    assert control.marks("others") == ["one", "two", "three"] * 2
    # The irqsoff tracer brings the snapshots of one CPU.
    if control.machine.kernel.name == "irqsoff":
        assert control.out("keeps") == control.out("one-cpu") == ""
        assert control.marks("third") == ["three"]
    else:
        control.fails("keeps", 1, "add -r to discard it")
        control.fails("one-cpu", 1, "this kernel takes no snapshot of one CPU alone")
        assert control.marks("third") == ["two"]
    assert "Snapshot is allocated" in control.out("emptied")
    assert "Snapshot is freed" in control.out("freed")
    control.fails("latency", 1, "a latency tracer")


@pytest.mark.either_kernel
@pytest.mark.needs("hist triggers", "stack tracer")
def test_stat_shows_all_that_reset_undoes(control):
    control.run(CLUTTER + r"""
        mkdir $X $Y; echo 1 >$X/events/signal/signal_deliver/enable
        both stat stat -t -B x -o
        echo 'e:derived synthetic/delay lat=$lat' >>$T/dynamic_events
        echo 1 >$T/events/eprobes/enable; echo 3 >$T/max_graph_depth
        echo hist:keys=common_pid >$Y/events/kprobes/entry/trigger
        echo 1 >$T/snapshot; taskset -p 1 $$ >/dev/null; mark old
        keep more flyrec stat
        keep busy flyrec reset
        keep left cat $T/dynamic_events $X/set_event $T/error_log $T/trace $T/snapshot
        keep sized flyrec reset -B x -b 64 -B y -d; ls $T/instances >instances
        keep size cat $X/buffer_size_kb $X/set_event
        keep all flyrec reset -t -a -d
        keep after flyrec stat; echo 0 >$T/snapshot""")
    # trace-cmd 3.1 does not sort the instances, and cannot read the stack tracer's state.
    control.is_like_stock(
        "stat", lambda text: text.replace(" y\n x\n", " x\n y\n").split("Error reading stack")[0])
    assert "Eprobe events:\n   e:eprobes/derived" in control.out("more")
    assert "Function Graph Max Depth: 3" in control.out("more")
    assert control["busy"] == (0, "", "flyrec: the event kprobes/entry stays, since an instance "
                                      "or another program uses it\n")
    assert re.findall(r"^[^#].*", control.out("left"), re.M) == [
        "p:kprobes/entry ksys_sync", "signal:signal_deliver"]
    assert control.out("sized") == control.out("all") == ""
    assert control.machine.text("instances") == "x\n"
    assert 64 <= int(control.out("size")) < 72
    assert re.sub(r"\nBuffer .*\n +\d+\n", "", control.out("after")) == (
        "\nEvents:\n All disabled\n\nTracing is enabled\n\n")


@pytest.mark.either_kernel
def test_a_tracer_that_stays_keeps_its_filter(control):
    control.run(r"""
        mkdir $X; echo ksys_sync >$X/set_ftrace_filter; echo function >$X/current_tracer
        echo 1 >$X/options/func_stack_trace; echo 1 >$X/events/signal/enable
        exec 7<$X/trace_pipe
        keep pinned flyrec reset -t -B x -d
        keep left cat $X/{tracing_on,current_tracer,set_ftrace_filter,set_event} \
            $X/options/func_stack_trace
        exec 7<&-; flyrec reset -B x -d""")
    control.fails("pinned", 1, "the instance x: .*a program is reading trace_pipe")
    assert "a program has one of its files open" in control["pinned"].err
    assert control.out("left").split() == ["0", "function", "ksys_sync", "1"]


@pytest.mark.either_kernel
def test_reset_writes_only_what_needs_it(control):
    """As on a hardened kernel, which refuses the function tracers' files."""
    control.run("""
        echo 1 >$T/events/signal/enable
        unshare -m bash -ec '
            for file in $T/{set_ftrace_{filter,notrace,pid},set_graph_function,current_tracer}; do
                mount --bind -o ro $file $file
            done
            flyrec reset'""")


@pytest.mark.either_kernel
def test_a_recording_is_paused_but_never_wrecked(control):
    pid, = control.run(f"""
        echo 'p:idle ksys_sync' >>$T/kprobe_events
        begin trace -e {GETPPID}; first=$recorder; echo $first
        begin private --private -e {GETPPID}
        task-storm names before; flyrec stop; task-storm names paused; flyrec restart
        keep reset flyrec reset; keep clear flyrec clear -a
        keep snapshot flyrec snapshot -s; keep show flyrec show -p
        keep stat flyrec stat
        task-storm names after; end trace $first
        keep beside flyrec reset -t -a -d; flyrec stop -a; flyrec clear -a
        task-storm names last; end private $recorder
        grep -q idle $T/kprobe_events; : >$T/kprobe_events""")
    for name in "reset", "clear", "snapshot", "show":
        control.fails(name, 1, rf"flyrec \(pid {pid}\) is recording in the top buffer")
    assert f"flyrec (pid {pid}) is recording" in control.out("stat")
    assert control["beside"].status == 0
    assert "probes and synthetic events stay" in control["beside"].err
    names = {"before", "paused", "after", "last"}
    assert names & set(control.machine.callers()) == {"before", "after"}
    assert names <= set(control.machine.callers("private"))


@pytest.mark.either_kernel
def test_a_killed_recording_is_undone_and_run_need_not_be_writable(control):
    control.run(f"""
        begin trace -e {GETPPID}; kill -9 $recorder; wait $recorder || true; release trace
        keep read-only unshare -m sh -c \\
            'mount --bind -o ro /run/flyrec /run/flyrec && flyrec show --current_tracer'
        keep undone flyrec list -B
        nobody() {{ setpriv --reuid 65534 --clear-groups "$@"; }}
        keep user nobody flyrec stat; keep own nobody flyrec list -c -O""")
    assert control.out("read-only") == "nop\n"
    assert control["undone"].out == "No buffer instances defined\n"
    assert "restoring the tracing settings" in control["undone"].err
    control.fails("user", 1, "run flyrec as root")
    assert "\tzstd, " in control.out("own")


@pytest.mark.either_kernel
def test_list(control):
    same = {"all": "", "parts": "-t -C -s -c -B -o -P -e ^SCHED_WAK", "system": "-e signal: -F",
            "full": "-e sched:sched_switch -F --full", "filter": "-e sched_waking -l",
            "triggers": "-e sched_waking -R", "built-in": "-e ftrace"}
    control.run("\n".join(f"both {name} list {words}" for name, words in same.items()) + """
        keep either flyrec list -e '^sched_(waking|switch)$'
        keep class flyrec list -e'sys_enter_pwrite[[:digit:]]'
        keep none flyrec list -e no_such_thing
        keep bad flyrec list -e 'sched['
        both options options; keep plugin-options flyrec list -O""")
    # trace-cmd offers tsc2nsec even where there is no x86-tsc clock for it.
    for name in same.keys() - {"built-in"}:
        control.is_like_stock(name, lambda text: re.sub(
            r"\tzlib, .*\n|(?<=tai) tsc2nsec|\npresets:\n(\t.*\n)+$", "", text))
    # On Linux 5.10, trace-cmd lists each of them twice.
    assert control.out("built-in").split() == list(
        dict.fromkeys(control["stock-built-in"].out.split()))
    assert sorted(control.out("either").split()) == ["sched:sched_switch", "sched:sched_waking"]
    assert control.out("class").split() == ["syscalls:sys_enter_pwrite64"]
    assert control["none"][:2] == (0, "") and "no event matches" in control["none"].err
    control.fails("bad", 2, r"'sched\[' is not a regular expression")
    # The rest are those of trace-cmd 3.3.
    options = re.sub(r" +desc:.*\n", "", control.out("options"))
    assert options.startswith(re.sub(r" +desc:.*\n", "", control["stock-options"].out))
    assert options.count("option:\tparent\n") == 1
    assert control.out("plugin-options") == control.out("options")


@pytest.mark.either_kernel
def test_list_functions(control):
    control.run("keep found flyrec list -f ^KSYS_SYNC; "
                "keep all grep ^ksys_sync $T/available_filter_functions", symbols=True)
    assert "ksys_sync\n" in control.out("found") == control.out("all")


@pytest.mark.either_kernel
@pytest.mark.needs("stack tracer")
def test_stack(control):
    depths = control.run("""
        echo 'ksys_sync' >$T/stack_trace_filter
        both idle stack
        flyrec stack --reset --start; sync; both running stack
        flyrec stack --stop; both stopped stack; cat $T/stack_max_size
        flyrec stack --reset; cat $T/stack_max_size; : >$T/stack_trace_filter""")
    for name in "idle", "running", "stopped":
        control.is_like_stock(name)
    assert re.match(r"\(stack tracer running\)\n(.*\n)*.* ksys_sync\+", control.out("running"))
    assert control.out("stopped").startswith("(stack tracer not running)\n")
    assert int(depths[0]) > 0 and depths[1] == "0"
