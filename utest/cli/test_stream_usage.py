# SPDX-License-Identifier: MIT
"""What `stream` refuses before it touches the kernel."""
import pytest


@pytest.mark.parametrize("args, words", [
    ("-p wakeup", "use 'flyrec record -p wakeup'"),
    ("-e sched -B rt -p preemptirqsoff", "use 'flyrec record -p preemptirqsoff'"),
    ("-e sched -o x.dat", "-o: flyrec does not have this trace-cmd option: a file; use record"),
    ("-e sched -m 100", "this command writes no trace"),
    ("-e sched --compression zstd", "this command writes no trace"),
    ("-e sched -N host:1", "-N: flyrec does not have"),
    ("-e sched --user nobody", "--user: there is no command"),
    ("-e sched --line-format 3", "--line-format: '3' is not a line format"),
    ("", "-e"),
])
def test_mistakes_are_named(flyrec, args, words):
    result = flyrec("stream", *args.split(), status=2)
    assert words in result.stderr
    assert result.stdout == ""


def test_a_bad_line_format_in_the_environment_is_named(flyrec):
    result = flyrec("stream", "-p", "wakeup", env={"FLYREC_LINE_FORMAT": "old"}, status=2)
    assert "FLYREC_LINE_FORMAT: 'old' is not a line format" in result.stderr
