/* The kernel switches bpf_trace_printk on when it loads a program that prints, and never off. */
#ifdef HAVE_LIBBPF

#include <fcntl.h>
#include <tracefs.h>

#include "base/io.h"
#include "kernel/tracing.h"
#include "sources/bpf/internal.h"

int printk_open_if_off(void)
{
	const char *folder = tracing_is_mounted() ? tracefs_tracing_dir() : NULL;
	char state;

	if (!folder)
		return -1;

	auto_close int fd =
		open(short_path("%s/events/bpf_trace/bpf_trace_printk/enable", folder).text,
		     O_RDWR | O_CLOEXEC);

	return fd >= 0 && read(fd, &state, 1) == 1 && state == '0' ? take_fd(&fd) : -1;
}

static bool is_print(const struct bpf_insn *insn)
{
	return insn->code == (BPF_JMP | BPF_CALL) && !insn->src_reg &&
	       (insn->imm == BPF_FUNC_trace_printk || insn->imm == BPF_FUNC_trace_vprintk);
}

bool printk_is_used(const struct scriptlet *scriptlet)
{
	struct bpf_program *program;

	if (!scriptlet->object)
		return false;
	bpf_object__for_each_program(program, scriptlet->object)
	{
		for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
			if (is_print(&bpf_program__insns(program)[i]))
				return true;
	}
	return false;
}

struct error *printk_switch_off(int fd)
{
	return error_wrap(write_all(fd, "0", 1), "switch bpf_trace_printk off");
}

#endif
