# SPDX-License-Identifier: MIT
"""sqlhist's translation, from a copy of tracefs. utest/guest has what the kernel makes of it."""
import random
import re
import subprocess

import pytest

from harness.programs import Program
from harness.tracegen import Trace

EVENTS = {
    "sched/sched_waking": ["char comm[16]", "pid_t pid", "int prio"],
    "sched/sched_switch": ["char prev_comm[16]", "pid_t prev_pid", "char next_comm[16]",
                           "pid_t next_pid", "int next_prio"],
    "kmem/kmalloc": ["unsigned long call_site", "size_t bytes_req", "size_t bytes_alloc"],
    "one/twin": ["int n"], "two/twin": ["int n"]}
TRACEFS = "/sys/kernel/tracing"
JOIN = "FROM sched_waking AS start JOIN sched_switch AS end ON start.pid = end.next_pid"
LATENCY = f"SELECT end.next_comm AS comm, TIMESTAMP_DELTA_USECS AS lat {JOIN}"


@pytest.fixture
def copy(tmp_path):
    trace = Trace()
    for path, fields in EVENTS.items():
        (tmp_path / "events" / path).mkdir(parents=True)
        (tmp_path / "events" / path / "format").write_text(
            trace.add_format(*path.split("/"), fields, '""').text)
    return tmp_path


@pytest.fixture
def sqlhist(flyrec, copy):
    return lambda *args, **keywords: flyrec("sqlhist", "-t", copy, *args, **keywords)


@pytest.fixture
def with_tracefs(flyrec, copy, namespaces):
    """libtracefs needs it for a JOIN. It is only looked at, in a namespace of its own."""
    if subprocess.run(["unshare", "-m", "sh", "-c", f"mount -t tracefs none {TRACEFS};"
                       f"test -e {TRACEFS}/dynamic_events"], capture_output=True).returncode:
        pytest.skip("this machine has no dynamic_events")
    return lambda *args, **keywords: Program("unshare")(
        "-m", flyrec.path, "sqlhist", "-t", copy, "-n", "wl", *args, **keywords)


def written(result):
    """What each line writes, less the random number in libtracefs's variables."""
    text = re.sub(r"__(\w+?)_\d+_(\d+)", r"\1\2", result.stdout)
    return re.findall(r"(?m)^echo '(.*)' >> ", text)


@pytest.mark.parametrize("sql, trigger", [
    ("SELECT CAST(call_site as SYM-OFFSET), bytes_req, CAST(bytes_alloc AS _COUNTER_) FROM kmalloc",
     "hist:keys=call_site.sym-offset,bytes_req:vals=bytes_alloc"),
    ("select STACKTRACE, common_cpu, cast(common_pid as comm) from kmem.kmalloc;",
     "hist:keys=stacktrace,common_cpu,common_pid.execname"),
    ("SELECT k.bytes_req AS n FROM kmem:kmalloc k\r\nWHERE n <> 0x10 AND NOT (bytes_alloc < 9)",
     "hist:keys=bytes_req if bytes_req != 16&&(!(bytes_alloc < 9))")])
def test_histograms(sqlhist, sql, trigger):
    assert sqlhist(sql).stdout == f"echo '{trigger}' >> {TRACEFS}/events/kmem/kmalloc/trigger\n"


def test_the_statement_comes_in_arguments_a_file_or_a_pipe(sqlhist, tmp_path):
    sql = "SELECT comm FROM sched_waking"
    (tmp_path / "sql").write_text(f"\ufeff{sql}\n")
    for result in (sqlhist(*sql.split()), sqlhist("-f", tmp_path / "sql"),
                   sqlhist("-f", "-", input=sql.encode())):
        assert written(result) == ["hist:keys=comm"]


def test_a_shell_writes_exactly_the_lines(sqlhist, tmp_path):
    text, instance = "a'; touch ran; '$(touch ran)`touch ran`\\c !x", "a b'$(touch ran)"
    script = sqlhist("-B", instance, f'SELECT pid FROM sched_waking WHERE comm == "{text}"').stdout
    event = tmp_path / "instances" / instance / "events/sched/sched_waking"
    event.mkdir(parents=True)
    (event / "trigger").write_text("earlier\n")
    Program("bash")("-ec", script.replace(TRACEFS, "."), cwd=tmp_path)
    assert (event / "trigger").read_text() == f'earlier\nhist:keys=pid if comm == "{text}"\n'
    assert not (tmp_path / "ran").exists()


def test_a_histogram_from_a_copy_mounts_nothing(flyrec, copy, namespaces):
    script = ('umount -a -t tracefs,debugfs; "$0" sqlhist -t "$1" SELECT pid FROM sched_waking &&'
              "! grep tracefs /proc/mounts")
    assert written(Program("unshare")("-m", "sh", "-c", script, flyrec.path, copy))


@pytest.mark.parametrize("args, words", [
    (["SELECT bytes_rq FROM kmalloc"], "kmalloc has no field 'bytes_rq'; did you mean bytes_req?"),
    (["SELECT bytes_req FROM kmalloc WHERE cal_site > 1"], "'cal_site'; did you mean call_site?"),
    (["SELECT n FROM kmaloc"], "no event matches 'kmaloc'; did you mean kmalloc?"),
    (["SELECT n FROM twin"], "there are two events 'twin'; write one:twin or two:twin"),
    ([f"SELECT end.nextprio {JOIN}"], "sched_switch has no field 'nextprio'; did you mean next_p"),
    ([f"SELECT strt.pid {JOIN}"], "'strt' in strt.pid is not an event of FROM or JOIN"),
    ([f"SELECT common_pid {JOIN}"], "write start.common_pid or end.common_pid"),
    (["SELECT pid FROM sched_waking JOIN sched_switch ON pid = nextpid"],
     "neither sched_waking nor sched_switch has a field 'nextpid'; did you mean next_pid?"),
    ([f"SELECT prio AS a, start.prio AS b {JOIN}"], "start.prio is selected twice"),
    ([f"SELECT prio - next_prio AS d {JOIN}"], "write next_prio - prio"),
    ([f"SELECT prio + pid AS d {JOIN}"], "needs a field of each event"),
    ([f"SELECT pid {JOIN} WHERE prio < 9 || next_prio < 9"], "WHERE tests each event by itself"),
    (["SELECT pid FROM sched_waking WHERE pid < 9 && prio < 9 || pid > 9"], "mixes && and ||"),
    (["SELECT pid FROM sched_waking WHERE comm == cat"], 'for a string, write "cat"'),
    (["SELECT pid FROM sched_waking WHERE comm == 'a"], "lacks its closing quote"),
    (['SELECT pid FROM sched_waking WHERE comm == "a\nb"'], "a control character"),
    (["SELECT pid FROM sched_waking WHERE comm == \u201ca\u201d"], "use plain quotes"),
    (["SELECT pid FROM sched_waking WHERE pid == 0xffffffff81000000"], "the most that libtracefs"),
    (["SELECT pid FROM sched_waking WHERE pid == 1f"], "'1f' is not a whole number"),
    (["SELECT pid, CAST(comm AS _COUNTER_) FROM sched_waking"], "comm cannot be cast"),
    (["SELECT CAST(pid AS zork) FROM sched_waking"], "Cast of 'pid' to unknown type 'zork'"),
    (["SELECT TIMESTAMP_DELTA AS d FROM kmalloc"], "only with a JOIN"),
    (["SELECT * FROM kmalloc"], "at '*': syntax error"),
    (["hello"], "the statement must read SELECT"),
    ([], "there is no SQL"),
    (["-f", "/dev/zero"], "must be text of at most 16 KiB"),
    (["-m", "pid", "SELECT pid FROM sched_waking"], "needs a JOIN"),
    (["-m", "lat", "-c", "lat", LATENCY], "give -m or -c, not both"),
    (["-s", LATENCY], "need -m or -c"),
    (["-n", "a;b", LATENCY], "'a;b' cannot name an event"),
    (["-n", "w", LATENCY], "use two or more letters"),
    (["-B", "../x", LATENCY], "cannot name an instance")])
def test_mistakes_are_named(sqlhist, args, words):
    result = sqlhist(*args, status=2)
    assert words in result.stderr and result.stdout == ""


def test_buckets_work_or_are_refused_by_name(sqlhist):
    result = sqlhist("SELECT CAST(pid AS buckets=10) FROM sched_waking", status=None)
    assert (written(result) == ["hist:keys=pid.buckets=10"] or
            "buckets=N needs a newer libtracefs" in result.stderr)


@pytest.mark.parametrize("flags, actions", [
    ("", ":onmatch(sched.sched_waking).wl($comm1,$lat3)"),
    ("-m lat", ":onmax($lat3).wl($comm1,$lat3)"),
    ("-m lat -T", ":onmax($lat3).wl($comm1,$lat3):onmax($lat3).snapshot()"),
    ("-c lat -s", ":onchange($lat3).snapshot()"),
    ("-m lat -S prev_comm,prev_pid", ":onmax($lat3).save(prev_comm,prev_pid)")])
def test_a_join_has_the_lines_of_trace_cmd(with_tracefs, flags, actions):
    assert written(with_tracefs(*flags.split(), LATENCY, "WHERE next_prio < 100")) == [
        "s:wl char comm[16]; u64 lat;", "hist:keys=pid:arg2=common_timestamp.usecs",
        "hist:keys=next_pid:comm1=next_comm,lat3=common_timestamp.usecs-$arg2"
        f"{actions} if next_prio < 100"]


def test_stacks_and_a_join_of_an_event_with_itself(with_tracefs):
    event, first, second = written(with_tracefs(
        "SELECT a.STACKTRACE AS a, b.STACKTRACE, a.next_prio + b.next_pid AS b "
        "FROM sched_switch a JOIN sched_switch b ON b.next_pid = a.prev_pid"))
    assert event == "s:wl unsigned long a[]; unsigned long stacktrace[]; s32 b;"
    assert re.fullmatch(r"hist:keys=prev_pid:\w+=common_stacktrace,\w+=next_prio", first)
    assert second.startswith("hist:keys=next_pid:") and "=next_pid+$" in second


def test_an_action_names_its_bad_field(with_tracefs):
    assert "-c: comm is not a number" in with_tracefs("-c", "comm", LATENCY, status=2).stderr
    assert "-m: SELECT has no field 'lta'" in with_tracefs("-m", "lta", LATENCY, status=2).stderr
    assert ("-S: sched_switch has no field 'prevpid'; did you mean prev_pid" in
            with_tracefs("-m", "lat", "-S", "prevpid", LATENCY, status=2).stderr)


def test_mangled_statements_end_in_commands_or_a_message(with_tracefs):
    rng = random.Random(1)
    statements = [
        "SELECT comm , ( end.TIMESTAMP - start.TIMESTAMP ) AS lat , start.STACKTRACE s "
        f"{JOIN} WHERE ( prio < 9 || prio & 4 ) && ! next_comm ~ 'a*'".split(),
        "SELECT CAST ( pid AS hex ) , comm c FROM sched_waking w WHERE c == 'a' , pid > 1".split()]
    outcomes = set()
    for _ in range(80):
        words = list(rng.choice(statements))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(words))
            words[at:at + rng.randrange(2)] = rng.choices(words + ["\\", "."], k=rng.randrange(2))
        result = with_tracefs(" ".join(words), status=None, timeout=60)
        assert bool(written(result)) == (result.returncode == 0) == (not result.stderr), words
        outcomes.add(result.returncode)
    assert {0, 2} <= outcomes
