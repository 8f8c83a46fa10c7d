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
