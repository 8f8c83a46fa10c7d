# SPDX-License-Identifier: MIT
"""Which tasks a file names."""
import re

import pytest

from harness.ftrace import GETPPID
from harness.perfetto import export

SECRET = "cp /bin/sleep /run/secret; /run/secret 600 & secret=$!"
END_SECRET = "kill $secret; rm /run/secret"


def listed(machine, name):
    return dict(re.findall(r"(?m)^(\d+) (.*)$", machine.dump("--cmd-lines", name)))


@pytest.mark.either_kernel
def test_a_file_names_only_the_tasks_that_its_events_need(machine):
    work = "task-storm children 300"
    machine.run(f"""
        record -o one.dat -e {GETPPID} -F -c {work}
        record -o all.dat -e {GETPPID} {work}
        record -o spliced.dat --splice -e {GETPPID} -F -c {work}
        record -o shot.dat --one-shot -e {GETPPID} -F -c {work}
        record -o woken.dat -e sched_process_fork -F task-storm children 3
        begin killed -e {GETPPID} -F -c; kill -9 $recorder; release killed; wait $recorder || true
        record -o next.dat -e {GETPPID} true""", before=SECRET, after=END_SECRET)
    for name in "one", "all", "spliced", "shot":
        names = listed(machine, name)
        events = machine.events(name)
        assert {event.pid: event.comm for event in events}.items() <= names.items()
        assert set(names.values()) - {event.comm for event in events} <= {"flyrec"}
        assert all(machine.callers(name)[f"task {i}"] == 1 for i in range(300))
    assert sorted(listed(machine, "woken").values()) == ["task 0", "task 1", "task 2", "task-storm"]
    assert listed(machine, "killed") and "secret" not in listed(machine, "killed").values()


@pytest.mark.either_kernel
def test_a_long_list_of_names_is_whole_in_a_stream_and_after_a_kill(machine, flyrec):
    machine.run(f"""
        flyrec stream -e {GETPPID} >stream & streamer=$!
        begin killed -e {GETPPID}
        until grep -q {GETPPID} stream; do known-work mark sleep=100; done
        task-storm children 1500
        until flyrec dump --cmd-lines killed.dat 2>&1 | grep -q 'task 1499'; do sleep 0.2; done
        task-storm names latecomer
        until flyrec report killed.dat 2>&1 | grep -q latecomer; do sleep 0.2; done
        kill -9 $recorder; release killed; wait $recorder || true
        kill $streamer; wait $streamer
        record -o next.dat -e {GETPPID} true""")
    assert "latecomer" not in machine.dump("--cmd-lines", "killed")
    flyrec("restore", machine.dir / "killed.dat")
    for text in machine.report(name="killed"), machine.text("stream"):
        assert len(set(re.findall(r"(task \d+|latecomer)-", text))) == 1501


# Each `task-storm` gets the pid 5000, and its first child or thread 5001, unless a kworker does.
REUSE = """
    cat >reuse.sh <<'END'
    for name in secret first second; do
        echo 4999 >/proc/sys/kernel/ns_last_pid; task-storm names $name
    done
    echo 4999 >/proc/sys/kernel/ns_last_pid; task-storm family $1 </dev/null
END
"""
PROCESSES = """select thread.name, process.name from thread join process using (upid)
    where tid and thread.name != 'sh'"""
FAMILY = {"leader": "leader", "early": "leader", "late": "leader", "later": "leader",
          "child": "child", "child-thread": "child"}


@pytest.mark.kernels("6.12")
def test_tasks_keep_their_names_and_processes_when_pids_are_reused(machine, flyrec):
    events = f"-e {GETPPID} -f 'comm != \"secret\"'"
    machine.run(f"""{REUSE}
        record -o events.dat -C mono {events} sh reuse.sh 1
        record -o shot.dat --one-shot -C counter {events} sh reuse.sh 1
        record -o samples.dat --sample 1000 -F -c sh reuse.sh 50000
        begin killed {events}; sh reuse.sh 1
        until flyrec report killed.dat 2>&1 | grep -q child-thread-; do sleep 0.2; done
        kill -9 $recorder; release killed; wait $recorder || true
        record -o next.dat -e {GETPPID} true""")
    for name in "events", "shot", "killed":
        path = machine.dir / f"{name}.dat"
        calls = re.findall(r" (first|second|early)-(\d+) ", flyrec("report", path).stdout)
        assert [comm for comm, _ in calls] == ["first", "second", "early"]
        assert len({pid for _, pid in calls}) < 3
        assert ("secret" in flyrec("dump", "--all", path).stdout.split()) == (name == "killed")
        found = dict(export(flyrec, machine.dir, path, rows=PROCESSES)["rows"])
        assert {**FAMILY, "first": "first", "second": "second"}.items() <= found.items()
    sampled = export(flyrec, machine.dir, machine.dir / "samples.dat", rows=PROCESSES)["rows"]
    assert FAMILY.items() <= dict(sampled).items()


# The child takes the pid of one that is not freed yet, and waits until the kernel has dropped it.
DROP = """
    cat >drop.sh <<'END'
    listed() { (cd /sys/kernel/tracing && cat set_event_pid instances/*/set_event_pid); }
    for try in $(seq 100); do
        (:) & wait $!
        echo $(($! - 1)) >/proc/sys/kernel/ns_last_pid
        (read go <fifo) & child=$!
        # Pids are freed in order, so once a later one has left the filter, the first has too.
        (:) & later=$!; wait $later
        while listed | grep -qx $later; do :; done
        listed | grep -qx $child; kept=$?
        echo >fifo; wait $child
        [ $kept = 0 ] || exit 0
    done
    exit 1
END
    mkfifo /run/fifo; sed -i 's,fifo,/run/fifo,' drop.sh
"""


@pytest.mark.either_kernel
def test_a_child_that_the_kernel_drops_from_the_filter_is_a_loss(machine, flyrec):
    machine.run(f"""{DROP}
        for mode in "" --private; do
            flyrec record $mode -o drop$mode.dat -e sched_process_fork -F -c sh drop.sh 2>drop$mode
            flyrec record $mode -o whole$mode.dat -e sched_process_fork -F -c \\
                sh -c 'task-storm children 300; task-storm family 1 </dev/null' 2>whole$mode
        done; rm /run/fifo""")
    for name in "drop", "drop--private", "whole", "whole--private":
        is_lost = name.startswith("drop")
        path = machine.dir / f"{name}.dat"
        assert ("the kernel stopped recording task" in machine.text(name)) == is_lost
        report = flyrec("report", path)
        assert ("EVENTS DROPPED" in report.stdout or "were lost" in report.stderr) == is_lost
        assert bool(re.search(r"\b\d+ gaps?\b", flyrec("summary", path).stdout)) == is_lost
