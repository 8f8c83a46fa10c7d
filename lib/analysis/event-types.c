// SPDX-License-Identifier: MIT
#include "analysis/event-types.h"

#include <fnmatch.h>

#include "format/soft-names.h"

struct role_rule {
	const char *system;
	const char *pattern; /* of the event's name, for fnmatch() */
	enum event_role role;
	enum mark_origin origin;
	const char *fields[ROLE_MAX_FIELDS]; /* for event_bind_fields() */
};

/* clang-format off */
#define SWITCH .fields = { "$prev_comm", "prev_pid", "prev_prio", "prev_state", \
			   "$next_comm", "next_pid", "next_prio" }
#define WAKEUP .fields = { "?$comm", "pid", "prio", "?success", "?target_cpu" }
/* The number is "nr" before Linux 4.6. */
#define NUMBER "__syscall_nr nr"
#define REQUEST .fields = { "dev", "sector", "nr_sector", "$rwbs", "?error errors" }
#define ALLOC .fields = { "ptr", "call_site", "bytes_req", "bytes_alloc" }
#define NOISE(number, name) .fields = { number, name, "duration", "start" }
#define GRAPH ORIGIN_GRAPH, { "func", [MARK_DEPTH] = "?depth", "?calltime", "?rettime" }
#define SPAN ORIGIN_ANNOTATION, { "name", [MARK_TOKEN] = "?token", "?$args" }
#define ASYNC_SPAN ORIGIN_ANNOTATION, { "name", [MARK_TOKEN] = "id", "?$args", "tgid" }
#define PYTHON ORIGIN_PYTHON, { "name", "?module", "?file", "?line" }
#define PROBE(address) ORIGIN_PROBE, \
	{ address, [MARK_DEPTH] = (PROBE_STACK_FIELD " " PROBE_FILTERED_STACK_FIELD) }
#define PYTHON_WITH_KEY ORIGIN_PYTHON, { "name", "module", "file", "line", [MARK_TOKEN] = "key" }
#define COUNTER { "name", [MARK_UNIT] = "?unit", "*value", "?delta" }

static const struct role_rule rules[] = {
	{ "sched",	  "sched_switch",	  ROLE_SWITCH, SWITCH },
	{ "sched",	  "sched_waking",	  ROLE_WAKING, WAKEUP },
	{ "sched",	  "sched_wakeup",	  ROLE_WAKEUP, WAKEUP },
	{ "sched",	  "sched_wakeup_new",	  ROLE_WAKEUP_NEW, WAKEUP },
	{ "sched",	  "sched_migrate_task",	  ROLE_MIGRATE,
	  .fields = { "pid", "?orig_cpu", "?dest_cpu" } },
	{ "sched",	  "sched_pi_setprio",	  ROLE_PRIORITY, .fields = { "pid", "newprio" } },
	{ "signal",	  "signal_generate",	  ROLE_SIGNAL, .fields = { "pid", "sig" } },
	{ "sched",	  "sched_process_fork",	  ROLE_FORK, .fields = { "child_pid" } },
	{ "sched",	  "sched_process_exec",	  ROLE_EXEC,
	  .fields = { "pid", "$filename", "?old_pid" } },
	{ "task",	  "task_newtask",	  ROLE_NEW_TASK,
	  .fields = { "pid", "clone_flags" } },
	{ "irq",	  "irq_handler_entry",	  ROLE_IRQ_ENTRY, .fields = { "irq", "$name" } },
	{ "irq",	  "irq_handler_exit",	  ROLE_IRQ_EXIT, .fields = { "irq", "?ret" } },
	{ "irq",	  "softirq_entry",	  ROLE_SOFTIRQ_ENTRY, .fields = { "vec" } },
	{ "irq",	  "softirq_exit",	  ROLE_SOFTIRQ_EXIT, .fields = { "vec" } },
	{ "irq_vectors",  "*_entry",		  ROLE_VECTOR_ENTRY },
	{ "irq_vectors",  "*_exit",		  ROLE_VECTOR_EXIT },
	{ "ipi",	  "ipi_entry",		  ROLE_VECTOR_ENTRY },
	{ "ipi",	  "ipi_exit",		  ROLE_VECTOR_EXIT },
	{ "raw_syscalls", "sys_enter",		  ROLE_SYSCALL_ENTRY, .fields = { "id", "?*args" } },
	{ "raw_syscalls", "sys_exit",		  ROLE_SYSCALL_EXIT, .fields = { "id", "ret" } },
	{ "syscalls",	  "sys_enter_*",	  ROLE_NAMED_SYSCALL_ENTRY, .fields = { NUMBER } },
	{ "syscalls",	  "sys_exit_*",		  ROLE_SYSCALL_EXIT, .fields = { NUMBER, "ret" } },
	{ "block",	  "block_rq_issue",	  ROLE_BLOCK_ISSUE, REQUEST },
	{ "block",	  "block_rq_requeue",	  ROLE_BLOCK_REQUEUE, REQUEST },
	{ "block",	  "block_rq_complete",	  ROLE_BLOCK_COMPLETE, REQUEST },
	{ "kmem",	  "kmalloc*",		  ROLE_ALLOC, ALLOC },
	{ "kmem",	  "kmem_cache_alloc*",	  ROLE_ALLOC, ALLOC },
	{ "kmem",	  "kfree",		  ROLE_FREE, .fields = { "ptr" } },
	{ "kmem",	  "kmem_cache_free",	  ROLE_FREE, .fields = { "ptr" } },
	{ "power",	  "cpu_frequency",	  ROLE_CPU_FREQUENCY,
	  .fields = { "state", "cpu_id" } },
	{ "power",	  "cpu_idle",		  ROLE_CPU_IDLE, .fields = { "state", "cpu_id" } },
	{ "ftrace",	  "timerlat",		  ROLE_TIMERLAT,
	  .fields = { "context", "timer_latency" } },
	{ "timer",	  "hrtimer_start",	  ROLE_TIMER_START,
	  .fields = { "hrtimer", "expires" } },
	{ "timer",	  "hrtimer_expire_entry", ROLE_TIMER_ENTRY,
	  .fields = { "hrtimer", "now", "?function" } },
	{ "timer",	  "hrtimer_expire_exit",  ROLE_TIMER_EXIT },
	{ "osnoise",	  "irq_noise",		  ROLE_IRQ_NOISE, NOISE("vector", "$desc") },
	{ "osnoise",	  "nmi_noise",		  ROLE_NMI_NOISE, NOISE(NULL, NULL) },
	{ "osnoise",	  "softirq_noise",	  ROLE_SOFTIRQ_NOISE, NOISE("vector", NULL) },
	{ "osnoise",	  "thread_noise",	  ROLE_THREAD_NOISE, NOISE("pid", "$comm") },
	{ "osnoise",	  "sample_threshold",	  ROLE_NOISE_SAMPLE, NOISE(NULL, NULL) },
	{ "ftrace",	  "osnoise",		  ROLE_NOISE_PERIOD,
	  .fields = { [NOISE_DURATION] = "max_sample" } },
	{ "ftrace",	  "hwlat",		  ROLE_NOISE_PERIOD,
	  .fields = { [NOISE_DURATION] = "duration", [NOISE_OUTER_DURATION] = "outer_duration" } },
	{ "ftrace",	  "function",		  ROLE_FUNCTION, .fields = { "ip", "parent_ip" } },
	{ "ftrace",	  "funcgraph_entry",	  ROLE_BEGIN, GRAPH },
	{ "ftrace",	  "fgraph_retaddr_entry", ROLE_BEGIN, GRAPH },
	{ "ftrace",	  "funcgraph_exit",	  ROLE_END, GRAPH },
	{ "ftrace",	  "print",		  ROLE_MARKER, ORIGIN_MARKER, { "$buf" } },
	{ "ftrace",	  "kernel_stack",	  ROLE_KERNEL_STACK },
	{ "ftrace",	  "user_stack",		  ROLE_USER_STACK },
	{ "probes",	  "*",			  ROLE_BEGIN, PROBE("__probe_ip") },
	{ "probes",	  "*",			  ROLE_END, PROBE("__probe_func") },
	{ "flyrec",	  "span_begin",		  ROLE_BEGIN, SPAN },
	{ "flyrec",	  "span_end",		  ROLE_END, SPAN },
	{ "flyrec",	  "async_begin",	  ROLE_BEGIN, ASYNC_SPAN },
	{ "flyrec",	  "async_end",		  ROLE_END, ASYNC_SPAN },
	{ "flyrec",	  "mark",		  ROLE_INSTANT, SPAN },
	{ "flyrec",	  "py_call",		  ROLE_BEGIN, PYTHON },
	{ "flyrec",	  "py_return",		  ROLE_END, PYTHON },
	{ "flyrec",	  "py_task",		  ROLE_TASK, PYTHON_WITH_KEY },
	{ "flyrec",	  "py_suspend",		  ROLE_SUSPEND, PYTHON_WITH_KEY },
	{ "flyrec",	  "py_resume",		  ROLE_RESUME, PYTHON_WITH_KEY },
	{ "flyrec",	  "py_displaced",	  ROLE_DISPLACED, PYTHON },
	{ "flyrec",	  "thread_end",		  ROLE_THREAD_END, SPAN },
	{ "flyrec",	  "counter",		  ROLE_COUNTER, ORIGIN_ANNOTATION, COUNTER },
	{ "flyrec",	  "counter_real",	  ROLE_COUNTER, ORIGIN_ANNOTATION, COUNTER },
	{ "flyrec",	  "sys_counter",	  ROLE_COUNTER, ORIGIN_SYSTEM, COUNTER },
	{ "flyrec",	  "perf_counter",	  ROLE_COUNTER, ORIGIN_PERF, COUNTER },
	{ "flyrec",	  "perf_switch",	  ROLE_COUNTER, ORIGIN_PERF_SWITCH, COUNTER },
	{ "flyrec",	  "bpf_counter",	  ROLE_COUNTER, ORIGIN_SCRIPTLET, COUNTER },
	{ "flyrec",	  "sample",		  ROLE_SAMPLE, .fields = { "?$user", "?$kernel", "?period" } },
	{ "flyrec",	  "task_switch",	  ROLE_OWN_SWITCH, .fields = { "state" } },
	{ "flyrec",	  "flyrec_trigger",	  ROLE_TRIGGER, .fields = { "$text" } },
	{ "flyrec",	  "flyrec_short_window",  ROLE_NOTE, .fields = { "$text" } },
	{ "flyrec",	  LOSS_EVENT,		  ROLE_LOSS, .fields = { "count" } },
};
/* clang-format on */

static void add_named_task(struct event_type *type, int pid, int name)
{
	if (field_is_present(&type->fields[name]))
		type->named[type->named_count++] = (struct named_task){ pid, name };
}

static const struct role_rule *find_rule(struct event_type *type)
{
	const struct event_format *format = type->format;

	for (const struct role_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++)
		if (!strcmp(rule->system, format->system) &&
		    !fnmatch(rule->pattern, format->name, 0) &&
		    event_bind_fields(format, rule->fields, ROLE_MAX_FIELDS, type->fields))
			return rule;
	return NULL;
}

static struct field_ends find_ends(const struct event_field *field, bool swap)
{
	uint32_t end = MIN((uint64_t)field->offset + field->size, UINT32_MAX);
	bool is_native = field->kind == FIELD_SCALAR && !swap;

	return (struct field_ends){
		is_native && field->size == sizeof(uint32_t) ? end : UINT32_MAX,
		is_native && field->size == sizeof(uint64_t) ? end : UINT32_MAX,
		field->kind == FIELD_ARRAY && field->size == COMM_SIZE ? end : UINT32_MAX,
	};
}

int64_t type_read_field(const struct event_type *type, int field, const struct record *record)
{
	return field_value(&type->fields[field], record, type->swap);
}

void event_type_classify(struct event_type *type)
{
	const struct role_rule *rule = type->format ? find_rule(type) : NULL;

	for (int i = 0; i < ROLE_MAX_FIELDS; i++) {
		if (!rule)
			type->fields[i] = (struct event_field){ .offset = UINT32_MAX };
		type->ends[i] = find_ends(&type->fields[i], type->swap);
	}
	if (!rule)
		return;
	type->role = rule->role;
	type->origin = rule->origin;
	if (type->role == ROLE_SWITCH) {
		type->states = task_states_of(type->format);
		add_named_task(type, SWITCH_PREV_PID, SWITCH_PREV_COMM);
		add_named_task(type, SWITCH_NEXT_PID, SWITCH_NEXT_COMM);
	} else if (type->role == ROLE_WAKEUP || type->role == ROLE_WAKEUP_NEW) {
		add_named_task(type, WAKEUP_PID, WAKEUP_COMM);
	} else if (type->role == ROLE_EXEC) {
		add_named_task(type, TASK_PID, TASK_FILENAME);
	}
}
