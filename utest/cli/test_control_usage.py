# SPDX-License-Identifier: MIT
"""Mistakes that the commands of daily use refuse before they open tracefs.

Anything that gets further would act on this machine, and belongs in guest/test_control.py.
"""
import pytest


@pytest.mark.parametrize("args, words", [
    ("stop net", "unexpected 'net'"),
    ("restart -B ../net", "-B: '../net' cannot name an instance"),
    ("clear -B", "-B: needs a value, NAME"),
    ("reset all", "unexpected 'all'"),
    ("reset -d", "-d: the top buffer cannot be removed"),
    ("reset -a -t -d", "-d: the top buffer cannot be removed"),
    ("reset -b 0", "-b: '0' is not from 1 KiB to 1 TiB"),
    ("reset -b lots", "-b: 'lots'"),
    ("reset -k probe", "-k: 'probe' is not a kind of dynamic event"),
    ("show -p -s", "give -p or -s, not both"),
    ("show -c one", "-c: 'one' is not a whole number"),
    ("show -c 0 -c 1", "-c: give one CPU"),
    ("show -B a -B b", "-B: this command takes one instance at a time"),
    ("show -c 0 --buffer_size", "do not go with a setting"),
    ("show --tracing-on", "did you mean --tracing_on?"),
    ("snapshot -s -f", "-f would free the snapshot that -s takes"),
    ("snapshot -f -c 0", "leave out -c"),
    ("stat top", "unexpected 'top'"),
    ("list sched", "put -e before it"),
    ("list -e sched irq", "'sched' and 'irq' are two expressions"),
    ("list -F", "choose those with -e REGEX"),
    ("stack --start --stop", "give --start or --stop, not both"),
    ("options ftrace", "unexpected 'ftrace'"),
])
def test_mistakes_are_named(flyrec, args, words):
    result = flyrec(*args.split(), status=2)
    assert words in result.stderr
    assert result.stdout == ""
