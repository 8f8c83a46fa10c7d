// SPDX-License-Identifier: MIT
/* One reading of the traces. */
#include "output/explain/findings.h"

struct owned_sink {
	struct interval_sink sink;
	void *owner;
};

struct pass_job {
	struct analysis *analysis;
	event_reader *before, *after;
	void *context;
};

/* The analysis takes a task's name from its switches. */
static struct error *learns_no_names(void *context, const struct event_format *format, bool *learns)
{
	(void)context;
	(void)format;
	*learns = false;
	return NULL;
}

struct error *pass_start(struct pass *pass, const struct explanation *e, struct time_window window)
{
	if (e->command.is_interrupted)
		window.to = MIN(window.to, e->command.window.to);

	const struct timeline_options options = { .align = e->options.align,
						  .window = window,
						  .progress = e->options.progress };

	TRY(timeline_create(e->traces, e->trace_count, &options, &pass->timeline));
	TRY(scan_start(&pass->scan, e->traces, e->trace_count, pass->timeline, NULL));
	pass->scan.learns_names_from = learns_no_names;
	return analysis_create(&pass->scan, &(struct analysis_options){ 0 }, &pass->analysis);
}

struct error *pass_add_sinks(struct pass *pass, const struct interval_sink *model, void *owner)
{
	for (size_t i = 0; i < pass->scan.trace_count; i++) {
		struct owned_sink *copy = arena_alloc(&pass->analysis->arena, sizeof(*copy));

		if (!copy)
			return error_nomem();
		*copy = (struct owned_sink){ *model, owner };
		TRY(analysis_add_sink(&pass->analysis->files[i], &copy->sink));
	}
	return NULL;
}

void *sink_owner(struct interval_sink *sink)
{
	return container_of(sink, struct owned_sink, sink)->owner;
}

static struct error *take_turn(void *context, void *batch, bool *last)
{
	const struct pass_job *job = context;

	(void)batch;
	return analysis_take_turn(job->analysis, job->before, job->after, job->context, last);
}

struct error *pass_run(struct pass *pass, event_reader *before, event_reader *after, void *context)
{
	TRY(scan_run(&pass->scan, &(struct scan_ops){ .fill = take_turn },
		     &(struct pass_job){ pass->analysis, before, after, context }));
	return analysis_finish(pass->analysis);
}

void pass_release(struct pass *pass)
{
	analysis_free(pass->analysis);
	scan_release(&pass->scan);
	timeline_free(pass->timeline);
	*pass = (struct pass){ 0 };
}
