# SPDX-License-Identifier: MIT
"""record --config. Every run is refused before it looks at the kernel."""
import pytest

# A refusal that comes only once all options are read, and that shows the last --user.
LATE = "there is no command to run as "


@pytest.fixture
def refusal(flyrec, tmp_path):
    def run(text, *args, before=()):
        (tmp_path / "c").write_bytes(text if isinstance(text, bytes) else text.encode())
        return flyrec("record", "--private", "-F", "-c", *before, "--config", "c", *args,
                      status=2, cwd=tmp_path).stderr
    return run


@pytest.mark.parametrize("text, words", [
    ("-e sched\r\n\r\n--lats 1s", "c:3: unknown option --lats; did you mean --last?"),
    ("# a\rlast = 10s", "c:2: 'last' is not an option"),
    ("--last\n10s", "c:1: --last: needs a value, TIME, on the same line"),
    ("--last soon", "c:1: --last: "),
    ("--last: 10s", "must be followed by a blank"),
    ("--armed yes", "c:1: --armed: takes no value"),
    ("-o a.dat sleep 10", "c:1: -o: the value has a blank or a quote after 'a.dat'"),
    ("-e sched\n-f 'a == 1\n'", "c:2: -f: the quote ' is not closed"),
    ('-e sched -f "comm == "x""', "text follows the closing quote"),
    ("--on \u2018a if b\u2019", "typographic quote"),
    ("\u2013last 1s", "typographic dash"),
    ("-e\u00a0sched", "no-break space"),
    ("-e sched".encode("utf-16"), "c:1: it has a NUL byte, so it is UTF-16"),
    ("--config c", "c:1: --config: one file cannot name another"),
    ("-p nop\n-p function", "c:2: -p: both nop and function"),
    ("--proxy x", "c:1: --proxy: flyrec does not have"),
    pytest.param("#" * (256 * 1024 + 1), "larger than the 256", id="large"),
])
def test_mistakes(refusal, text, words):
    assert words in refusal(text, "--user", "x")


def test_the_command_line_overrides_wherever_it_stands(refusal):
    text = "\ufeff--user 'the file'  # comment\r\n-p nop \\\r\n-C mono --start-on a"
    others = ["--user", "typed", "-p", "function", "-C", "boot", "--start-on", "b"]
    assert LATE + "the file\n" in refusal(text)
    assert LATE + "typed\n" in refusal(text, *others)
    assert LATE + "typed\n" in refusal(text, before=others)
    assert "both boot and local" in refusal(text, *others, "-C", "local")


def test_the_files_events_take_no_filter_from_the_command_line(refusal):
    assert "-f: must come after the -e" in refusal("--user x -e sched", "-f", "pid == 1")


def test_one_file(refusal):
    assert "name one file" in refusal("--user x", "--config", "c")
