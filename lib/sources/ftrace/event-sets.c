// SPDX-License-Identifier: MIT
#include "sources/ftrace/event-sets.h"

#include <errno.h>

#include "sources/ftrace/internal.h"

/* The file's name for the buffer with the command's system calls. */
#define COMMAND_BUFFER "command"
#define SYSCALLS "raw_syscalls:sys_enter raw_syscalls:sys_exit "
/*
 * Recording every call slows a build by several percent, and a copy in small pieces threefold. So
 * read() and write() are not here: the stack names them when they do wait.
 */
#define WAITING_CALLS                                                                               \
	"syscalls:sys_*_futex* syscalls:sys_*nanosleep syscalls:sys_*poll syscalls:sys_*select* "   \
	"syscalls:sys_*_epoll_*wait* syscalls:sys_*_wait* syscalls:sys_*sync syscalls:sys_*_sync* " \
	"syscalls:sys_*_flock syscalls:sys_*_connect syscalls:sys_*_accept* "                       \
	"syscalls:sys_*_io_*getevents syscalls:sys_*_sem*op "
/* The states S and D. An idle kernel thread's stack says nothing. */
#define WAIT_STACK_TRIGGER "stacktrace if prev_state & 3"

static const struct set_row {
	enum event_set set;
	const char *words;
	const char *patterns;
} table[] = {
	{ EVENTS_SCHEDULING, "scheduling",
	  "sched:sched_switch sched:sched_waking sched:sched_wakeup sched:sched_wakeup_new "
	  "sched:sched_migrate_task sched:sched_pi_setprio sched:sched_process_fork "
	  "sched:sched_process_exec sched:sched_process_exit task:task_newtask task:task_rename "
	  "signal:signal_generate " },
	{ EVENTS_INTERRUPTS, "interrupts",
	  "irq:irq_handler_entry irq:irq_handler_exit irq:softirq_entry irq:softirq_exit "
	  "irq_vectors:*_entry irq_vectors:*_exit ipi:ipi_entry ipi:ipi_exit nmi:nmi_handler " },
	{ EVENTS_TIMERS, "timers",
	  "timer:hrtimer_start timer:hrtimer_expire_entry timer:hrtimer_expire_exit " },
	{ EVENTS_PREEMPTION, "time with preemption or interrupts off",
	  "preemptirq:preempt_disable preemptirq:preempt_enable preemptirq:irq_disable "
	  "preemptirq:irq_enable " },
	{ EVENTS_POWER, "CPU frequency and idle states", "power:cpu_frequency power:cpu_idle " },
	{ EVENTS_BLOCK, "block requests",
	  "block:block_rq_issue block:block_rq_requeue block:block_rq_complete " },
	{ EVENTS_FILE_SYSTEMS, "file systems' syncs and writeback",
	  "block:block_rq_insert ext4:ext4_sync_file_* jbd2:jbd2_start_commit jbd2:jbd2_end_commit "
	  "xfs:xfs_file_fsync xfs:xfs_log_force btrfs:btrfs_sync_file f2fs:f2fs_sync_file_* "
	  "nfs:nfs_fsync_* writeback:writeback_start writeback:writeback_written "
	  "writeback:balance_dirty_pages vmscan:mm_vmscan_direct_reclaim_* " },
	{ EVENTS_WAIT_STACKS, "kernel stacks of waits", "" },
	{ EVENTS_WAITING_CALLS, "the program's waiting system calls", WAITING_CALLS },
	{ EVENTS_OWN_SYSCALLS, "the program's system calls", SYSCALLS },
	{ EVENTS_ALL_SYSCALLS, "all tasks' system calls", SYSCALLS },
	{ EVENTS_NOISE, "noise", "osnoise:*_noise osnoise:sample_threshold " },
	{ EVENTS_PROFILE, "a profile's events",
	  "sched:sched_switch sched:sched_wakeup sched:sched_process_exec "
	  "exceptions:page_fault_user irq:irq_handler_entry irq:irq_handler_exit "
	  "irq:softirq_raise irq:softirq_entry irq:softirq_exit " SYSCALLS },
};

void event_sets_describe(unsigned int sets, struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (sets & table[i].set)
			buf_printf(out, "%s, ", table[i].words);
}

void event_sets_list(unsigned int sets, struct buf *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (sets & table[i].set)
			buf_puts(out, table[i].patterns);
}

/* timerlat and osnoise say how bad it was. Only the noise and scheduling events say why. */
static bool wants_noise_events(const struct ftrace_source *ftrace,
			       const struct ftrace_buffer_config *config)
{
	return ftrace->config->explains_noise && config->tracer &&
	       (!strcmp(config->tracer, "timerlat") || !strcmp(config->tracer, "osnoise")) &&
	       (config->event_sets || !ftrace_buffer_chooses_events(config));
}

/*
 * A pid filter holds for a whole buffer. So beside the events of all tasks, the command's system
 * calls need a buffer of their own, which also keeps a flood of them from displacing the rest.
 */
const struct ftrace_buffer_config *ftrace_split_syscalls(struct ftrace_source *ftrace,
							 const struct ftrace_buffer *buffer)
{
	const struct ftrace_buffer_config *config = buffer->config;

	if (!(config->event_sets & EVENTS_OF_PROGRAM) || buffer->followed.list.count ||
	    !ftrace->context.workload || ftrace->command_syscalls.name)
		return NULL;
	ftrace->command_syscalls = (struct ftrace_buffer_config){
		.name = COMMAND_BUFFER,
		.event_sets = config->event_sets & EVENTS_OF_PROGRAM,
		.size = config->size,
		.subbuf_size = config->subbuf_size,
		.all_cpus = config->all_cpus,
		.cpus = config->cpus,
	};
	return &ftrace->command_syscalls;
}

static struct error *select_set(const struct event_list *events, const struct set_row *row,
				struct ftrace_buffer *buffer)
{
	auto_free bool *matches = calloc(events->events.count + 1, sizeof(*matches));
	auto_free char *patterns = strdup(row->patterns);
	char *rest = patterns;
	size_t count;

	if (!matches || !patterns)
		return error_nomem();
	for (const char *pattern; (pattern = strtok_r(NULL, " ", &rest));)
		TRY(event_list_match(events, pattern, matches, &count));
	for (size_t i = 0; i < events->events.count; i++) {
		if (!matches[i])
			continue;
		buffer->enabled[i] = true;
		buffer->sets[i] |= row->set;
	}
	return NULL;
}

struct error *ftrace_select_sets(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	unsigned int sets = buffer->config->event_sets;

	if (!buffer->followed.list.count)
		sets &= ~EVENTS_OF_PROGRAM;
	if (sets & EVENTS_OWN_SYSCALLS)
		sets &= ~EVENTS_WAITING_CALLS;
	if (wants_noise_events(ftrace, buffer->config))
		sets |= EVENTS_NOISE | EVENTS_SCHEDULING;
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (sets & table[i].set)
			TRY(select_set(&ftrace->events, &table[i], buffer));
	return NULL;
}

void ftrace_drop_named_syscalls(const struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct event_list *list = &ftrace->events;
	const bool *named = buffer[ftrace_has_command_syscalls(ftrace, buffer) ? -1 : 0].named;
	bool names_all = false;

	for (size_t i = 0; i < list->events.count; i++)
		names_all |= named[i] && !strcmp(list->events.items[i].system, "raw_syscalls");
	for (size_t i = 0; i < list->events.count; i++)
		if (buffer->sets[i] & EVENTS_OF_PROGRAM && !buffer->named[i] &&
		    (names_all || named[i]))
			buffer->enabled[i] = false;
}

bool ftrace_needs_every_task(const struct ftrace_source *ftrace, const struct ftrace_buffer *buffer)
{
	const unsigned int floods = EVENTS_PREEMPTION | EVENTS_ALL_SYSCALLS | EVENTS_PROFILE;
	unsigned int sets = 0;

	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		if (buffer->enabled[i] && (!buffer->sets[i] || buffer->sets[i] & floods))
			return false;
		sets |= buffer->enabled[i] ? buffer->sets[i] : 0;
	}
	return sets & EVENTS_SCHEDULING;
}

void ftrace_note_sets(const struct ftrace_source *ftrace, unsigned int sets)
{
	if (ftrace->config->found_sets)
		*ftrace->config->found_sets |= sets;
}

struct error *ftrace_set_wait_stacks(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_buffer_config *config = buffer->config;

	if (!(config->event_sets & EVENTS_WAIT_STACKS) ||
	    ftrace_words_have(&config->options, "stacktrace"))
		return NULL;
	for (size_t i = 0; i < ftrace->events.events.count; i++) {
		const struct event_name *event = &ftrace->events.events.items[i];

		/* A trigger ignores its event's filter, and would leave stacks with no switch. */
		if (!buffer->enabled[i] || buffer->filtered[i] ||
		    strcmp(event->name, "sched_switch"))
			continue;

		auto_error struct error *err =
			event_add_trigger(&buffer->instance, event, WAIT_STACK_TRIGGER);

		/* With EEXIST, -R has asked for stacks in its own way. */
		if (!err)
			ftrace_note_sets(ftrace, EVENTS_WAIT_STACKS);
		else if (error_errno(err) != EEXIST)
			warn_if_failed(ftrace->context.notifier,
				       error_advise(take_ptr(&err), "waits will have no stacks"));
	}
	return NULL;
}
