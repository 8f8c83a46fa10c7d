"""The folder that a guest shares with the tests, many of which poll a file in it."""


def test_a_write_survives_a_concurrent_stat(guest):
    guest.run("""
        for number in $(seq 60); do
            : >$number
            (exec >>$number; echo written) &
            while test -e /proc/$!/fd/1; do test -s $number || true; done
            wait $!
        done""")
    assert [(guest.dir / str(number)).read_text() for number in range(1, 61)] == ["written\n"] * 60
