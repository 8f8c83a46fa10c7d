// SPDX-License-Identifier: MIT
/* Keeps recordings that run side by side from changing what each other records. */
#include "base/words.h"
#include "kernel/buffer-list.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

#define WAKEUP_TRACERS "wakeup wakeup_rt wakeup_dl"
#define IRQSOFF_TRACERS "irqsoff preemptoff preemptirqsoff"
#define THRESHOLD_TRACERS "function_graph osnoise " WAKEUP_TRACERS " " IRQSOFF_TRACERS

/* None of one side can run beside any of the other. */
static const struct tracer_conflict {
	const char *sides[2];
	const char *reason;
} conflicts[] = {
	{ { WAKEUP_TRACERS, WAKEUP_TRACERS }, "the kernel runs only one wakeup tracer" },
	{ { IRQSOFF_TRACERS, IRQSOFF_TRACERS }, "the kernel runs only one tracer of that kind" },
	{ { "hwlat", "hwlat" }, "the kernel runs it only once" },
	{ { "osnoise", "timerlat" }, "the kernel runs only one of osnoise and timerlat" },
	{ { "hwlat", THRESHOLD_TRACERS }, "hwlat sets tracing_thresh, which both heed" },
};

/* The machine has one of each file, and it changes what those tracers record. */
static const struct {
	const char *tracers;
	const char *file;
} shared_settings[] = {
	{ THRESHOLD_TRACERS, "tracing_thresh" },
	{ "function", "options/func-no-repeats" },
	{ "function_graph", "options/funcgraph-irqs" },
	{ "function_graph", "options/sleep-time" },
	{ "osnoise timerlat", "osnoise/cpus" },
	/* A limit that is hit switches off every buffer that has the tracer. */
	{ "osnoise timerlat", "osnoise/stop_tracing_us" },
	{ "osnoise timerlat", "osnoise/stop_tracing_total_us" },
	{ "osnoise", "osnoise/period_us" },
	{ "osnoise", "osnoise/runtime_us" },
	{ "timerlat", "osnoise/timerlat_period_us" },
	/* Not osnoise/print_stack, which `record` sets unasked, and which only adds stacks. */
};

static struct error *check_conflict(const struct ftrace_buffer *buffer,
				    const struct tracer_conflict *conflict)
{
	const char *tracer = buffer->config->tracer;
	auto_buf struct buf running = { 0 };

	for (int side = 0; side < 2 && !running.len; side++)
		if (words_have(conflict->sides[side], tracer))
			TRY(tracer_find_running(buffer->instance.tracing, conflict->sides[!side],
						buffer->instance.name, &running));
	if (!running.len)
		return NULL;
	return error_new(
		ERR_USAGE,
		"-p %s: %s, and %s; end that recording, or take the tracer off with 'flyrec reset'",
		tracer, buf_string(&running), conflict->reason);
}

struct error *ftrace_check_conflicts(struct ftrace_source *ftrace)
{
	array_for_each(buffer, &ftrace->buffers)
		for (size_t i = 0; i < ARRAY_SIZE(conflicts) && buffer->config->tracer; i++)
			TRY(check_conflict(buffer, &conflicts[i]));
	return NULL;
}

struct error *ftrace_hold_shared_settings(struct ftrace_source *ftrace)
{
	struct tracing *tracing = &ftrace->tracing;

	array_for_each(buffer, &ftrace->buffers) {
		const char *tracer = ftrace_tracer_of(buffer);

		for (size_t i = 0; i < ARRAY_SIZE(shared_settings); i++)
			if (words_have(shared_settings[i].tracers, tracer) &&
			    setting_exists(tracing->dir, shared_settings[i].file))
				TRY(error_wrap(
					journal_rely_on(tracing->journal, shared_settings[i].file),
					"-p %s", tracer));
	}
	return NULL;
}

struct error *ftrace_check_printk_move(struct ftrace_source *ftrace)
{
	struct tracing *tracing = &ftrace->tracing;
	auto_string_list struct string_list buffers = { 0 };

	if (ftrace->config->is_private)
		return ftrace_not_private("the destination of trace_printk()");
	TRY(buffer_list_all(&buffers));
	array_for_each(name, &buffers.names) {
		struct short_text file = buffer_path(*name, PRINTK_OPTION);
		bool is_ours = false;

		array_for_each(buffer, &ftrace->buffers)
			is_ours |= !strcmp(buffer->instance.name, *name);
		if (!is_ours && setting_is(tracing->dir, file.text, "1") &&
		    buffer_is_held(tracing, *name))
			return error_new(ERR_USAGE,
					 "trace_printk() writes to one buffer, and %s is recording "
					 "there; end that recording first",
					 buffer_holder(tracing, *name).text);
	}
	return NULL;
}

/* A worst case is stored as the kernel prints it, and a new instance has the top one's options. */
struct error *ftrace_drop_inherited_layout(struct ftrace_source *ftrace,
					   struct ftrace_buffer *buffer)
{
	static const char *const defaults[][2] = {
		{ "bin", "0" },		 { "context-info", "1" }, { "display-graph", "0" },
		{ "fields", "0" },	 { "hex", "0" },	  { "pause-on-trace", "0" },
		{ "print-parent", "1" }, { "raw", "0" },	  { "sym-addr", "0" },
		{ "sym-offset", "0" },	 { "verbose", "0" },
	};

	if (buffer != ftrace_latency_buffer(ftrace) || !buffer->instance.is_ours)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
		TRY(instance_set_if_present(&buffer->instance,
					    strf("options/%s", defaults[i][0]).text,
					    defaults[i][1]));
	return NULL;
}
