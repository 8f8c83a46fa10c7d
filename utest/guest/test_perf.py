# SPDX-License-Identifier: MIT
"""perf's counters and samples, on work of a known size. Only the arm64 guest has a PMU."""
import re

import pytest

from harness.ftrace import GETPPID
from harness.guest import in_steps
from harness.programs import helper

PARANOID = "/proc/sys/kernel/perf_event_paranoid"
KPTR = "/proc/sys/kernel/kptr_restrict"
PMUS = "/sys/bus/event_source/devices"
CPU1 = "/sys/devices/system/cpu/cpu1/online"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"


def total(text, name="page-faults"):
    return int(re.search(rf"(?m)^ *(\d+) {re.escape(name)}$", text)[1])


def texts(report):
    return re.findall(r"(?m)\d: (?:sample|perf_\w+): +(.*)$", report)


def reading(event):
    name, value, delta = re.fullmatch(r"(\S+)=(\d+) delta=(\d+)", event.text).groups()
    return name, int(value), int(delta)


def test_counts_are_exact_and_in_order_with_ftrace(machine, flyrec):
    burst = f"fault=700 {in_steps('sleep', 200)} mark sleep=100"
    result = machine.run(f"""
        record -e {GETPPID} --counter page-faults,cs --counter-on-switch -F \
            known-work fault=1 sleep=200 mark sleep=100 {burst} {burst} {burst}""")
    events = machine.events()
    last, at_marks = {}, []
    for event in events:
        if event.name == GETPPID:
            at_marks.append(dict(last))
        elif event.text.startswith("page-faults"):
            assert event.comm.endswith("known-work")
            _, value, delta = reading(event)
            assert value - last.get(event.name, 0) == delta
            last[event.name] = value
    for kind in "perf_counter", "perf_switch":
        counts = [seen[kind] for seen in at_marks]
        assert [b - a for a, b in zip(counts[1:], counts[2:])] == [700, 700]
    assert total(result.stderr) == last["perf_counter"]
    switches = [reading(e)[1] for e in events if e.name == "perf_switch" and e.text[:3] == "cs="]
    assert switches == list(range(1, len(switches) + 1))
    # The total stops short of the exit, which is preempted more often the slower the machine.
    assert 20 <= total(result.stderr, "cs") <= len(switches) < 2 * total(result.stderr, "cs")
    path = machine.dir / "trace.dat"
    assert texts(flyrec("report", path).stdout) == texts(machine.report())
    assert helper("kshark-events")(path).stdout.count("perf_switch") == 2 * len(switches)


@pytest.mark.needs("host programs", "perf inherit_thread")
def test_totals_follow_what_was_asked_and_agree_with_perf_stat(machine):
    machine.run(f"""
        failed= work='known-work fault=1000 thread=2000 child=4000'
        perf stat -x, -o stat -e page-faults $work
        mkdir -p pmus/soft/events; echo 1 >pmus/soft/type; pages=pmus/soft/events/pages
        echo config=2 >$pages; echo 3.90625e-3 >$pages.scale; echo MiB >$pages.unit
        mount --bind pmus {PMUS}
        record -o family.dat --counter page-faults,soft/pages,name=raw/ --counter-on-switch \
            -F -c $work 2>family || failed=1
        umount {PMUS}; [[ ! $failed ]]
        record -o process.dat --counter page-faults --counter-on-switch -F $work 2>process
        mkfifo /run/perf-go
        (read </run/perf-go; exec $work) &
        flyrec record --counter page-faults -P $! -c --session p --armed --daemonize -o armed.dat
        flyrec session start p
        echo >/run/perf-go; wait $!; rm /run/perf-go
        while [[ -e /run/flyrec/p.session ]]; do sleep 0.1; done""")
    family = total(machine.text("family"))
    stat = int(re.search(r"(?m)^(\d+),", machine.text("stat"))[1])
    # Where the stack and the libraries land changes the faults of starting up.
    assert 7000 < family < 7500 and abs(family - stat) <= 20
    assert f" {family} raw ({family / 256:.9g} MiB)\n" in machine.text("family")
    assert f"raw={family} ({family / 256:.9g} MiB) delta=" in machine.report(name="family")
    for name, thousands in ("family", [1, 2, 4]), ("process", [1, 2]):
        tasks = {e.pid: reading(e)[1] for e in machine.events(name)
                 if e.name == "perf_switch" and e.text.startswith("page-faults")}
        assert sorted(count // 1000 for count in tasks.values()) == thousands
        assert abs(sum(tasks.values()) - total(machine.text(name))) < 50
    assert 4000 <= family - total(machine.text("process")) < 4100
    assert 7000 < reading(machine.events("armed")[-1])[1] < 7600


@pytest.mark.every_kernel
def test_a_counter_and_samples_follow_threads_but_not_children(machine):
    result = machine.run("record --counter page-faults --sample 1000 -F "
                         "known-work fault=1000 thread=8000 child=16000")
    counts_threads = machine.kernel.has("perf inherit_thread")
    assert total(result.stderr) // 1000 == (9 if counts_threads else 1)
    assert ("needs Linux 5.13" in result.stderr) != counts_threads
    events = machine.events()
    (process,) = {event.pid for event in events if event.name == "perf_counter"}
    assert len({event.pid for event in events if event.name == "sample"} - {process}) == 1


@pytest.mark.kernels("arm64")
def test_cycles_are_counted_and_sampled_on_every_kind_of_core(machine):
    """The copy of sysfs gives each CPU a PMU of its own. An emulated cycle is a nanosecond.

    While one of QEMU's counters overflows for samples, another now and then jumps by 2^31. So the
    totals come from recordings that take no samples.
    """
    spin = f"known-work {in_steps('spin', 100)}"
    machine.run(f"""
        work='taskset -c 0 {spin}; taskset -c 1 {spin}'
        record -o one.dat --counter cycles,task-clock -F -c sh -c "$work" 2>one
        record --sample 500 -F -c sh -c "$work"
        for cpu in 0 1; do
            mkdir -p pmus/kind$cpu; echo $cpu >pmus/kind$cpu/cpus
            cp {PMUS}/armv8*/type pmus/kind$cpu
        done
        unshare -m sh -ec "mount --bind pmus {PMUS}; flyrec record --stderr -o two.dat \
            --counter cycles,task-clock -F -c sh -c '$work'" 2>two
        echo 0 >{CPU1}
        record -o off.dat --counter cycles --sample 500 {spin} 2>off || failed=1
        record -o off-task.dat --sample 500 -F {spin} || failed=1
        echo 1 >{CPU1}; [[ ! $failed ]]""", before="failed=")
    for name in "one", "two":
        text = machine.text(name)
        assert 0.8 < total(text, "cycles") / total(text, "task-clock") < 1.2
        assert "scaled" not in text
    assert total(machine.text("off"), "cycles") > 100_000_000
    for name, cpus in ("trace", {0, 1}), ("off", {0}), ("off-task", {0}):
        assert {int(event.cpu) for event in machine.events(name)
                if re.match(r"cycles=.*user=\[spin_inner < spin_outer", event.text)} == cpus


def test_a_cpu_is_counted_and_sampled_whenever_it_is_online(machine):
    result = machine.run(f"""
        echo 0 >{CPU1}
        record --counter page-faults --counter-on-switch --counter-interval 1h \
            --sample 200 -C boot sh -c '
            for pages in 3000 5000; do
                echo 1 >{CPU1}; for nap in 1 2 3 4 5; do sleep 0.1; done
                taskset -c 1 known-work fault=$pages {in_steps('spin', 100)}
                echo 0 >{CPU1}
            done' || failed=1
        echo 1 >{CPU1}; [[ ! $failed ]]""", before="failed=")
    events = machine.events()
    last = {int(e.cpu): reading(e)[1] for e in events if e.name == "perf_counter"}
    assert last[1] > 8000 and sum(last.values()) == total(result.stderr)
    turns, sampled = {}, set()
    for event in events:
        if event.comm.endswith("known-work") and int(event.cpu) == 1:
            if event.name == "perf_switch":
                turns[event.pid] = turns.get(event.pid, 0) + reading(event)[2]
            elif "spin_inner" in event.text:
                sampled.add(event.pid)
    assert [count // 1000 for count in turns.values()] == [3, 5]
    assert sampled == set(turns)


def test_samples_have_names_though_the_program_is_gone_and_symbols_hidden(machine, flyrec):
    machine.run(f"""
        cp $(command -v known-work) /run/gone
        record --sample 500 --lift-kptr-restrict -F -c \
            bash -c 'exec 3</run/gone; rm /run/gone
                /dev/fd/3 {in_steps('spin', 400)} fault=20000 {in_steps('sleep', 100)}; :'
        """, before=f"was=$(<{KPTR}); echo 2 >{KPTR}", after=f"echo $was >{KPTR}", symbols=True)
    samples = [event.text for event in machine.events() if event.comm == "3"]
    # 200 are due. A busy host takes some with the guest's time, and each step runs over.
    assert 40 < sum("user=[spin_inner < spin_outer" in text for text in samples) < 300
    entry, period = (("el0t_64_sync", "cycles=") if machine.kernel.name == "arm64" else
                     ("exc_page_fault", "cpu-clock=2000000 "))
    assert any(re.search(rf"kernel=\[.*handle_mm_fault < .*{entry}\] user=\[fault", text)
               for text in samples)
    assert all(text.startswith(period) for text in samples)
    assert texts(flyrec("report", machine.dir / "trace.dat").stdout) == texts(machine.report())


def test_a_module_that_is_loaded_meanwhile_has_names(machine):
    machine.run("""
        record --sample 500 -F -c sh -ec 'modprobe brd rd_nr=1 rd_size=4096
            for n in $(seq 20); do dd if=/dev/zero of=/dev/ram0 bs=1M count=4 oflag=direct; done'
        """, after="rmmod brd", symbols=True)
    assert any(re.search(r"kernel=\[.*\bbrd_submit_bio < ", event.text)
               for event in machine.events())


@pytest.mark.either_kernel
def test_samples_are_in_order_with_ftrace_and_losses_are_counted(machine):
    machine.run(f"""
        record -e {GETPPID} --sample 500 -F \
            known-work mark {in_steps('spin', 100)} mark fault=3000 mark
        record -o lost.dat --counter cs --counter-on-switch \
            sh -c 'kill -STOP $PPID; taskset -c 0 known-work naps=2500
                   kill -CONT $PPID; sleep 0.1' 2>lost""")
    marks, spun = 0, set()
    for event in machine.events():
        marks += event.name == GETPPID
        if "spin_inner" in event.text:
            spun.add(marks)
    assert (marks, spun) == (3, {1})
    dropped = sum(map(int, re.findall(r"(\d+) EVENTS DROPPED", machine.report(name="lost"))))
    kept = sum(event.name == "perf_switch" for event in machine.events("lost"))
    # The last reading comes just before the last switches.
    assert dropped and 0 <= kept + dropped - total(machine.text("lost"), "cs") < 100


@pytest.mark.either_kernel
def test_refusals_say_what_would_work(machine):
    has_pmu = machine.kernel.name == "arm64"
    result = machine.run(f"""
        refused --counter page-faults,{"node-loads" if has_pmu else "cycles"} true
        refused --counter-interval 5 --sample 99 true
        refused --sample 99 --private --lift-kptr-restrict -F true
        flyrec list --counters >list
        mkdir -m 777 /run/any; cp $(command -v flyrec known-work) /run/any; was=$(<{PARANOID})
        nobody() {{ {NOBODY} /run/any/flyrec record -o /run/any/t.dat "$@" 2>&1 || true; }}
        echo 3 >{PARANOID}; nobody --sample 99 -F /bin/true
        echo 2 >{PARANOID}; nobody --counter cs /bin/true
        nobody --counter cs -P 1
        nobody --counter faults --sample 99 -F /run/any/known-work fault=1000
        echo $was >{PARANOID}; rm -r /run/any""")
    lack = ("node-loads: this machine cannot count it" if has_pmu else
            "--counter cycles: this machine has no PMU.*software counters would work")
    assert re.search(lack, result.stdout)
    for words in ("perf_event_paranoid is 3, which forbids all use of perf",
                  "following a command with -F would work", "process 1 is not yours",
                  "--counter-interval needs counters", "which --private forbids",
                  "only user space is sampled"):
        assert words in result.stdout
    assert 1000 < total(result.stdout, "faults:u") < 1400
    assert "page-faults software\n" in machine.text("list")
    assert ("hardware" in machine.text("list")) == has_pmu


@pytest.mark.either_kernel
def test_stream_and_the_flight_recorder(machine):
    machine.run(f"""
        perf='--counter page-faults --sample 500 -F known-work fault=1000 {in_steps('spin', 100)}'
        flyrec stream $perf >streamed 2>said
        record --last 1min $perf
        record -o cued.dat --last 1min --on {GETPPID} --counter cs --counter-interval 1h \
            --counter-on-switch -F known-work naps=20 mark sleep=300""")
    assert sum(event.name == "perf_switch" for event in machine.events("cued")) >= 20
    for text in machine.text("streamed"), machine.report():
        assert "user=[spin_inner < spin_outer" in text
        assert 1000 < int(re.findall(r"page-faults=(\d+)", text)[-1]) < 1400


@pytest.mark.either_kernel
def test_user_stacks_of_events_have_names(machine, flyrec):
    if machine.kernel.name == "arm64":
        pytest.skip("this kernel stores no user stacks")
    machine.run("""
        work="-e exceptions:page_fault_user -O userstacktrace"
        record $work -F -c sh -c 'known-work fault=50; :'
        record -o saved.dat --last 1min $work known-work fault=50
        flyrec convert -i trace.dat -o copy.dat""")
    for name in "trace", "saved", "copy":
        path = machine.dir / f"{name}.dat"
        assert re.search(r"(?m)^=> fault\S* \([0-9a-f]+\)$", flyrec("report", path).stdout)
        assert re.search(r"(?m)^known-work;.*\bfault", flyrec("export", "--format", "folded",
                                                              path).stdout)
    assert "user_stack" in machine.report()
