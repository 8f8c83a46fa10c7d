# SPDX-License-Identifier: MIT
"""flyrec stream, on real kernels. Machine.run() checks that each leaves the machine as it was."""
import re
from collections import Counter

import pytest

from harness.recordings import CALL, SHELL_FUNCTIONS, up_to

LINE = re.compile(r"^(?:(?P<buffer>\w+): )? *(?P<comm>.*?)-\d+ +\[(?P<cpu>\d+)\] \S{5,7} +"
                  r"(?P<ts>[\d.]+): (?P<name>\w+): +(?P<text>.*)$", re.M)
LOSS = re.compile(r"^CPU:\d+ \[(?:(\d+) )?EVENTS DROPPED\]$", re.M)

FUNCTIONS = SHELL_FUNCTIONS + r"""
CALLS=(-e syscalls:sys_enter_lseek -f 'fd > 1000000')
is_tracing() { grep -qs Ctrl-C $1; }
is_restored() { ! grep -q lseek $T/set_event && test -z "$(ls /run/flyrec)"; }
"""


def run(machine, script, **options):
    """In the guest's own memory, since the scripts poll files that are still being written."""
    return machine.run(f"""{FUNCTIONS}
        pushd $(mktemp -dp /var/tmp) >/dev/null
        {script}
        cp * ~-; popd >/dev/null""", **options)


def calls(text):
    return [int(number, 16) for number in CALL.findall(text)]


def test_a_rare_event_comes_at_once_and_a_closed_pipe_ends_the_stream(machine):
    """No second event pushes the first out, nor tells flyrec that `head` has gone."""
    run(machine, """
        flyrec stream "${CALLS[@]}" -s 1h >file 2>file.err & streamer=$!
        await 'is_tracing file.err'; count-calls 1; await 'test -s file'
        count-calls 2; kill -INT $streamer; wait $streamer

        set -o pipefail
        flyrec stream "${CALLS[@]}" --poll 2>pipe.err | head -1 >pipe & pipeline=$!
        await 'is_tracing pipe.err'; count-calls 1; wait $pipeline""")
    assert calls(machine.text("file")) == [1, 1, 2]
    assert re.search(r"^3 events in .* none lost$", machine.text("file.err"), re.M)
    assert calls(machine.text("pipe")) == [1]
    assert machine.text("pipe.err") == "Recording; press Ctrl-C to stop.\n"


@pytest.mark.either_kernel
def test_the_lines_are_those_of_a_report_of_the_same_events(machine, flyrec):
    run(machine, """
        events=("${CALLS[@]}" -B other -e syscalls:sys_exit_getppid)
        work='taskset 1 count-calls 1000 500 & taskset 2 count-calls 1000 500
              task-storm children 150; task-storm names "a b"; wait'
        flyrec stream -C mono "${events[@]}" -F -c sh -c "$work" >text
        FLYREC_LINE_FORMAT=3.1 flyrec stream "${CALLS[@]}" -F count-calls 1 >old
        record -C mono "${events[@]}" -F -c sh -c "$work" """)
    assert re.fullmatch(r" *count-calls-\d+ +\[\d+\] +[\d.]+: sys_enter_lseek: .*\n",
                        machine.text("old"))

    def without_numbers(text):
        return Counter(re.sub(r"-\d+ +\[\d+\] \S{5,7} +[\d.]+", "", line)
                       for line in re.sub(r"(getppid: +)0x\w+", r"\1", text).splitlines())

    text = machine.text("text")
    report = flyrec("report", machine.dir / "trace.dat").stdout.split("\n", 1)[1]
    assert without_numbers(text) == without_numbers(report)
    lines = list(LINE.finditer(text))
    times = [float(line["ts"]) for line in lines]
    assert len(times) == len(text.splitlines()) and times == sorted(times)
    for cpu in ("000", "001"):
        assert calls("\n".join(line[0] for line in lines if line["cpu"] == cpu)) == up_to(1000)
    names = {line["comm"] for line in lines if line["buffer"] == "other"}
    assert names >= {f"task {n}" for n in range(150)} | {"a b"}


@pytest.mark.needs("modules", "x86")
def test_function_graph_and_a_module_that_is_loaded_meanwhile(machine):
    run(machine, """
        flyrec stream -p function_graph -l ksys_lseek -l __x64_sys_lseek -e kmem:kmalloc -F -c \
            sh -c 'count-calls 3; modprobe brd rd_nr=1 rd_size=64' >text
        rmmod brd""", symbols=True)
    text = machine.text("text")
    graph = [line["text"].split("|")[1] for line in LINE.finditer(text)
             if line["comm"] == "count-calls" and line["name"].startswith("funcgraph")]
    assert graph == ["  __x64_sys_lseek() {", "    ksys_lseek();", "  }"] * 3
    assert re.search(r"call_site=\(?brd_alloc", text)


@pytest.mark.either_kernel
def test_losses_are_marked_and_counted(machine):
    result = run(machine, """
        flyrec stream --strict "${CALLS[@]}" -b 8 sh -c \\
            'kill -STOP $PPID; taskset 1 count-calls 5000; kill -CONT $PPID' >text 2>err ||
            echo status $?""")
    text, verdict = machine.text("text"), machine.text("err")
    kept = calls(text)
    lost = 5000 - len(kept)
    assert kept == up_to(5000)[lost:] and LOSS.match(text)[1] in (None, str(lost))
    assert f"CPU 0 lost {lost} of 5000 events" in verdict and "-b 1M" in verdict
    assert result.stdout == "status 1\n"


@pytest.mark.either_kernel
def test_a_stalled_reader_holds_up_neither_the_restoring_nor_a_signal(machine):
    result = run(machine, """
        mkfifo /run/out; exec 8<>/run/out; rm /run/out
        flyrec stream "${CALLS[@]}" sh -c 'count-calls 5000; : >done' >&8 2>err & streamer=$!
        await 'test -e done && is_restored'
        kill -TERM $streamer; wait $streamer || echo status $?
        dd iflag=nonblock bs=1M count=1 status=none <&8 >text""")
    printed = calls(machine.text("text"))
    assert printed == up_to(len(printed)) and machine.text("text").endswith("\n")
    assert f"the last {5000 - len(printed)} lines were not printed" in machine.text("err")
    assert result.stdout == "status 1\n"


@pytest.mark.either_kernel
@pytest.mark.needs("timerlat")
def test_timerlat(machine):
    run(machine, "set -o pipefail; flyrec stream -p timerlat | head -4 >text")
    assert [line["name"] for line in LINE.finditer(machine.text("text"))] == ["timerlat"] * 4


@pytest.mark.either_kernel
def test_printing_causes_no_events(machine):
    run(machine, """
        flyrec stream -e syscalls:sys_enter_write -e 'syscalls:sys_enter_*poll' \
            sh -c 'echo >/dev/null; until test -s text; do sleep 0.1; done; sleep 0.5' >text""")
    tasks = {line["comm"] for line in LINE.finditer(machine.text("text"))}
    assert "sh" in tasks and not any(task.startswith("flyrec") for task in tasks)


@pytest.mark.either_kernel
def test_the_command_and_the_output(machine):
    result = run(machine, r"""
        flyrec stream -q --stderr -C counter "${CALLS[@]}" sh -c 'count-calls 2; echo hi; exit 7' \
            >out 2>events || echo status $?
        flyrec stream "${CALLS[@]}" sh -c "count-calls 1
            while grep -q lseek $T/set_event; do sleep 0.1; done; echo ran on >&2" \
            >/dev/full || echo status $?
        flyrec stream "${CALLS[@]}" -f 'nonsense == 1' true || echo status $?
        mkdir -p /dev/pts; mountpoint -q /dev/pts || mount -t devpts pts /dev/pts
        export NAME=$'\e[2J'
        script -qec 'flyrec stream -q --date -e sys_enter_getppid task-storm names "$NAME"' \
            /dev/null >terminal; date +%s >now""")
    assert result.stdout == "status 7\nstatus 1\nstatus 2\n"
    assert machine.text("out") == "hi\n" and calls(machine.text("events")) == [1, 2]
    for words in ("cannot write the output: No space left", "ran on", "nonsense"):
        assert words in result.stderr
    terminal = machine.text("terminal")
    (line,) = (line for line in LINE.finditer(terminal) if line["comm"] == r"\x1b[2J")
    assert "\033" not in terminal and abs(float(line["ts"]) - int(machine.text("now"))) < 600
