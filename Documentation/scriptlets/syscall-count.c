/* Counts system calls: all together, and by number. */
#include <flyrec/scriptlet.h>

FLYREC_COUNTER(syscalls);
FLYREC_COUNTERS(syscall, 1024);

SEC("raw_tracepoint/sys_enter")
int BPF_PROG(on_syscall, void *registers, long number)
{
	flyrec_count(syscalls, 1);
	flyrec_count_key(syscall, number, 1);
	return 0;
}
