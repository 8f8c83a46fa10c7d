// SPDX-License-Identifier: MIT
/* The worst case of a latency tracer, which a recording stores as text. */
#include "kernel/latency.h"

#include "kernel/setting.h"
#include "sources/ftrace/internal.h"

struct ftrace_buffer *ftrace_latency_buffer(struct ftrace_source *ftrace)
{
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->config == &ftrace->latency.tracer_half)
			return buffer;
	return NULL;
}

/* The halves borrow the arrays of @config. */
void ftrace_split_latency(struct ftrace_latency *latency, const struct ftrace_buffer_config *config)
{
	latency->tracer_half = latency->event_half = *config;
	latency->tracer_half.events.count = latency->tracer_half.event_sets = 0;
	latency->event_half.tracer = latency->event_half.module = NULL;
	latency->event_half.functions.list.count = 0;
	latency->event_half.excluded_functions.list.count = 0;
}

/* Keeps the older text if this fails. */
static struct error *refresh_text(struct ftrace_source *ftrace, const struct instance *instance)
{
	struct metadata *metadata = ftrace->context.metadata;
	auto_buf struct buf text = { 0 };

	TRY(latency_read_worst(instance, &metadata->worst_latency_us));
	TRY(error_wrap(latency_trace_read(instance, &text), "the latency trace"));
	buf_release(&metadata->latency);
	metadata->latency = text;
	text = (struct buf){ 0 };
	return NULL;
}

struct error *ftrace_checkpoint_latency(struct ftrace_source *ftrace, bool *changed)
{
	const struct ftrace_buffer *buffer = ftrace_latency_buffer(ftrace);
	uint64_t worst;

	/* irqsoff and its kin set this option, and would miss what happens while we read. */
	if (!buffer || setting_is(buffer->instance.dir, "options/pause-on-trace", "1"))
		return NULL;
	TRY(latency_read_worst(&buffer->instance, &worst));
	if (worst == ftrace->context.metadata->worst_latency_us)
		return NULL;
	*changed = true;
	return refresh_text(ftrace, &buffer->instance);
}

struct error *ftrace_finish_latency(struct ftrace_source *ftrace)
{
	const struct ftrace_buffer *buffer = ftrace_latency_buffer(ftrace);

	if (!buffer)
		return NULL;
	TRY(refresh_text(ftrace, &buffer->instance));
	if (!ftrace->context.metadata->worst_latency_us)
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "%s saw no latency%s, so its trace is empty", buffer->config->tracer,
		       setting_is(ftrace->tracing.dir, "tracing_thresh", "0")
			       ? ""
			       : " above the threshold");
	return NULL;
}
