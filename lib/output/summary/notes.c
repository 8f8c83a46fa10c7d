// SPDX-License-Identifier: MIT
/* The totals, and the sentences that say whether the trace is whole and what was left out. */
#include "analysis/losses.h"
#include "output/summary/section.h"
#include "output/wholeness.h"
#include "output/words.h"

/* A quiet instance says nothing about its CPU, so a CPU goes by all its buffers together. */
static struct error *narrow_common_window(struct summary *summary, const struct file_state *file)
{
	auto_free struct time_window *spans = calloc(file->cpu_count + 1, sizeof(*spans));

	if (!spans)
		return error_nomem();
	for (uint32_t cpu = 0; cpu < file->cpu_count; cpu++)
		spans[cpu].from = UINT64_MAX;
	for (const struct stream_state *stream = summary->analysis->streams;
	     stream < summary->analysis->streams + summary->analysis->stream_count; stream++) {
		if (stream->file != file || !stream->events)
			continue;

		struct time_window *span = &spans[stream->cpu->number];

		span->from = MIN(span->from, stream->first_ts);
		span->to = MAX(span->to, stream->last_ts);
	}
	for (uint32_t cpu = 0; cpu < file->cpu_count; cpu++) {
		if (spans[cpu].from == UINT64_MAX || !file->cpus[cpu]->is_chosen)
			continue;
		summary->common_window.from = MAX(summary->common_window.from, spans[cpu].from);
		summary->common_window.to = MIN(summary->common_window.to, spans[cpu].to);
	}
	return NULL;
}

static struct error *say_whether_whole(struct summary *summary)
{
	auto_buf struct buf faults = { 0 };

	put_trace_faults(summary->analysis, summary->analysis->across_gaps, &faults);
	TRY(buf_check(&faults));
	summary->is_whole = !faults.len;
	if (summary->is_whole)
		return add_note(summary, "The trace is whole: no event was lost.");
	return add_note(summary, summary_text(summary, NOT_WHOLE "%s", buf_string(&faults)));
}

/*
 * A CPU with nothing to record has no events, as when one task is followed. So CPUs that start at
 * different times are worth a word only if events were lost or overwritten.
 */
static bool may_lack_events(const struct summary *summary)
{
	for (size_t i = 0; i < summary->scan->trace_count; i++)
		if (count_overwritten(summary->scan->traces[i]->file))
			return true;
	return !summary->is_whole;
}

static struct error *say_what_is_covered(struct summary *summary)
{
	struct time_window common = summary->common_window, span = summary_window(summary);
	bool in_seconds = summary->in_seconds;

	if (!summary->analysis->has_span && timeline_has_window(summary->scan->timeline))
		return add_note(
			summary,
			"No event lies between those times; 'flyrec report --first-event --last-event' shows the trace's own.");
	if (!summary->events)
		return add_note(summary, "There is no event to summarize.");
	if (!may_lack_events(summary))
		return add_note(summary, summary_text(summary, "It runs from %s to %s.",
						      time_words(span.from, in_seconds).text,
						      time_words(span.to, in_seconds).text));
	if (!summary->has_common_window)
		return add_note(summary, "There is no time at which all CPUs have events.");

	double length = (double)(span.to - span.from);

	return add_note(
		summary,
		summary_text(summary, "All CPUs cover %s to %s, %.0f%% of it.",
			     time_words(common.from, in_seconds).text,
			     time_words(common.to, in_seconds).text,
			     length ? 100 * (double)(common.to - common.from) / length : 100));
}

static struct error *add_caveats(struct summary *summary)
{
	uint64_t over_limits = summary->over_limits + summary->analysis->over_limits;

	if (summary->scan->selection || summary->options.cpus || summary->options.task)
		TRY(add_note(summary, "Only what the options select is counted."));
	if (!summary->in_seconds)
		TRY(add_note(summary,
			     "The clock does not count seconds, so times are in its ticks; "
			     "--ts2secs converts them."));
	if (summary->analysis->duplicates)
		TRY(add_note(
			summary,
			summary_text(
				summary,
				"Instances recorded the same kinds of event. Only the first "
				"is measured, which leaves out %s.",
				counted(summary->analysis->duplicates, "event", "events").text)));
	if (over_limits)
		TRY(add_note(
			summary,
			summary_text(
				summary, "For the limits in flyrec-summary(1), %s left out.",
				counted(over_limits, "measurement is", "measurements are").text)));
	return NULL;
}

static struct error *note_missed_returns(struct summary *summary, const struct file_state *file)
{
	if (!file->missed_returns)
		return NULL;
	return add_note(
		summary,
		summary_text(
			summary,
			"%s left out, for lack of a return. A filter or longjmp() may have skipped it, and the kernel awaits only 64 returns in a program's thread.",
			counted(file->missed_returns, "probed call is", "probed calls are").text));
}

static struct error *note_open_calls(struct summary *summary)
{
	if (!summary->open_calls)
		return NULL;
	return add_note(summary,
			summary_text(summary, "%s marked as open, with the time so far.",
				     counted(summary->open_calls,
					     "span or Python call that had not ended is",
					     "spans or Python calls that had not ended are")
					     .text));
}

static struct error *add_file_caveats(struct summary *summary, const struct file_state *file)
{
	const char *subject =
		summary->scan->trace_count > 1 ? file->trace->file->path : "The trace";

	if (traces_only_some_tasks(file))
		TRY(add_note(
			summary,
			summary_text(summary,
				     "%s follows only some tasks, so the tables are about those.",
				     subject)));
	if (file->switches && !file->wakeups && !file->wakings)
		TRY(add_note(
			summary,
			summary_text(
				summary,
				"%s has no wake-ups, so a sleep lasts until its task runs; -e sched records them.",
				subject)));
	if (file->doubted_calls)
		TRY(add_note(
			summary,
			summary_text(summary,
				     "%s left out, since the task may have run meanwhile on a CPU "
				     "that was not recorded. Record every CPU%s, or pin the task "
				     "with taskset.",
				     counted(file->doubted_calls, "call or span is",
					     "calls or spans are")
					     .text,
				     file->wakeups ? "" : ", add -e sched")));
	TRY(note_missed_returns(summary, file));
	if (file->ambiguous_requests)
		TRY(add_note(
			summary,
			summary_text(
				summary,
				"%s left out, for fitting more than one request for the sector. Either "
				"they overlapped, or an end or a block_rq_requeue was not recorded.",
				counted(file->ambiguous_requests, "block completion is",
					"block completions are")
					.text)));
	if (file->unfinished_spans)
		TRY(add_note(
			summary,
			summary_text(
				summary, "%s left out.",
				counted(file->unfinished_spans,
					"span whose id was used again before it ended is",
					"spans whose ids were used again before they ended are")
					.text)));
	return NULL;
}

struct error *add_notes(struct summary *summary)
{
	const struct analysis *analysis = summary->analysis;

	for (const struct stream_state *stream = analysis->streams;
	     stream < analysis->streams + analysis->stream_count; stream++) {
		summary->gaps += stream->gaps;
		summary->lost += stream->lost;
	}
	array_for_each(count, &summary->event_counts)
		summary->events += *count;
	summary->common_window = summary_window(summary);
	for (size_t i = 0; i < summary->scan->trace_count; i++)
		TRY(narrow_common_window(summary, &analysis->files[i]));
	summary->has_common_window =
		summary->events && summary->common_window.from <= summary->common_window.to;
	TRY(say_whether_whole(summary));
	TRY(say_what_is_covered(summary));
	TRY(add_caveats(summary));
	TRY(note_open_calls(summary));
	for (size_t i = 0; i < summary->scan->trace_count; i++)
		TRY(add_file_caveats(summary, &analysis->files[i]));
	return NULL;
}
