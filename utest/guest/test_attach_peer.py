# SPDX-License-Identifier: MIT
"""attach against trace-cmd's own, which may be run only in a guest."""
import pytest

from harness.programs import BUILD, ROOT
from harness.virtual import OFFSET, guest_trace, host_trace


@pytest.mark.either_kernel
@pytest.mark.needs("x86")
def test_trace_cmd_reads_the_same_from_both(guest, newest_stock, flyrec):
    for maker in ("ours", "theirs"):
        (guest.dir / maker).mkdir()
        host_trace().write(guest.dir / maker / "host.dat")
        guest_trace().write(guest.dir / maker / "guest.dat")
    arguments = f"attach -c 2 -s {OFFSET},4,2,7 host.dat guest.dat 499 500 501"
    guest.run(f"""cd ours; {BUILD}/flyrec {arguments}
                  cd ../theirs; {ROOT}/scripts/trace-cmd-3.4 {arguments}""")
    texts = {reader("report", "-t", "-i", "host.dat", "-i", "guest.dat",
                    cwd=guest.dir / maker).stdout
             for maker in ("ours", "theirs") for reader in (newest_stock, flyrec)}
    assert len(texts) == 1
    assert " 5.000001000: tick:" in texts.pop()
