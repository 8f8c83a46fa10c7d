-- SPDX-License-Identifier: MIT
-- Every way to read a table, for test_failed_calls.py.
select t.comm, median(t.dur), histogram(t.dur), symbol(1), count(w.ts)
from thread_state t left join sched_waking w on w.cpu = t.cpu and w.ts between t.ts and t.ts + t.dur
where t.state = 'running' and t.cpu in (0, 1)
group by t.comm;
