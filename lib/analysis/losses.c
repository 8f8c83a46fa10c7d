// SPDX-License-Identifier: MIT
#include "analysis/losses.h"

static uint64_t add_up(const struct trace_file *file, const char *label)
{
	uint64_t sum = 0;

	array_for_each(option, &file->options)
		for (const char *at = option->data;
		     option->id == ID_CPUSTAT && (at = strstr(at, label)); at++)
			sum += strtoull(at + strlen(label), NULL, 10);
	return sum;
}

uint64_t count_unmarked_losses(const struct trace_file *file)
{
	return add_up(file, "\ndropped events:") + add_up(file, "\ncommit overrun:");
}

uint64_t count_overwritten(const struct trace_file *file)
{
	return add_up(file, "\noverrun:");
}

void warn_of_unmarked_losses(const struct trace_file *file, const struct notifier *notifier)
{
	unsigned long long count = count_unmarked_losses(file);

	if (count)
		notify(notifier, NOTICE_WARNING,
		       "%s: the kernel dropped events (%llu) without marking where", file->path,
		       count);
}

const struct cpu_stream *stream_of_missing_end(const struct timeline *timeline, size_t trace_index)
{
	const struct cpu_stream *first = NULL;

	for (size_t i = 0; i < timeline_stream_count(timeline); i++) {
		const struct cpu_stream *stream = timeline_stream(timeline, i);

		if (stream->trace_index != trace_index)
			continue;
		/* The window ended before this CPU's events did. */
		if (timeline_stream_record(timeline, i)->data)
			return NULL;
		first = first ?: stream;
	}
	return first && trace_file_option(first->trace->file, ID_CUT) ? first : NULL;
}

void warn_unless_whole(const struct scan *scan, struct marked_losses losses, const char *effect,
		       const struct notifier *notifier)
{
	uint64_t overwritten = 0;

	for (size_t i = 0; i < timeline_stream_count(scan->timeline); i++)
		losses.lost = join_losses(losses.lost, timeline_final_loss(scan->timeline, i));
	for (size_t i = 0; i < scan->trace_count; i++) {
		const struct trace_file *file = scan->traces[i]->file;
		const struct trace_option *unrecorded = trace_file_option(file, ID_UNRECORDED);

		if (trace_repeats_file(scan->traces[i]))
			continue;
		warn_of_unmarked_losses(file, notifier);
		if (stream_of_missing_end(scan->timeline, i))
			notify(notifier, NOTICE_WARNING,
			       "the trace is not whole: the end of %s is missing; %s", file->path,
			       effect);
		if (unrecorded)
			notify(notifier, NOTICE_WARNING,
			       "the trace is not whole: the recorder warned: %.1100s",
			       (const char *)unrecorded->data);
		/* The kernel's count is of the whole recording. */
		if (!timeline_has_window(scan->timeline))
			overwritten += count_overwritten(file);
	}

	unsigned long long lost = MAX((uint64_t)MAX(losses.lost, 0), overwritten);

	if (lost)
		notify(notifier, NOTICE_WARNING,
		       "the trace is not whole: events were lost (%s%llu); %s",
		       losses.lost < 0 ? "at least " : "", lost, effect);
	else if (losses.lost || losses.gaps)
		notify(notifier, NOTICE_WARNING, "the trace is not whole: events were lost; %s",
		       effect);
}
