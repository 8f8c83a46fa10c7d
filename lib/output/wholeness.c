// SPDX-License-Identifier: MIT
#include "output/wholeness.h"

#include "analysis/losses.h"
#include "output/words.h"

struct loss_totals {
	struct marked_losses marked;
	uint64_t unmarked, overwritten;
	bool lacks_only_its_end;
};

static struct loss_totals add_up_statistics(const struct scan *scan)
{
	struct loss_totals totals = { 0 };

	for (size_t i = 0; i < scan->trace_count; i++) {
		const struct trace *trace = scan->traces[i];

		if (trace_repeats_file(trace))
			continue;
		totals.unmarked += count_unmarked_losses(trace->file);
		totals.overwritten += count_overwritten(trace->file);
	}
	return totals;
}

static void put_losses(const struct loss_totals *totals, struct buf *out)
{
	struct marked_losses marked = totals->marked;

	if (totals->lacks_only_its_end)
		buf_puts(out, " Tracing was switched off before the recording ended; "
			      "no event was lost until then.");
	else if (marked.gaps && marked.lost)
		buf_printf(out, " %s%s lost, in %s.", marked.is_inexact ? "Over " : "",
			   counted(marked.lost, "event was", "events were").text,
			   counted(marked.gaps, "gap", "gaps").text);
	else if (marked.gaps)
		buf_printf(out, " Events were lost, in %s.",
			   counted(marked.gaps, "gap", "gaps").text);
	if (totals->unmarked)
		buf_printf(out,
			   " The kernel dropped %s without marking where, so figures may be off.",
			   counted(totals->unmarked, "event", "events").text);
	else if (marked.is_inexact && totals->overwritten > marked.lost)
		buf_printf(out, " The kernel counted %s in the whole recording.",
			   count_words(totals->overwritten).text);
}

static void put_file_faults(const struct scan *scan, struct buf *out)
{
	for (size_t i = 0; i < scan->trace_count; i++) {
		const struct trace_file *file = scan->traces[i]->file;
		const char *cut = trace_file_cut_reason(file);
		const struct trace_option *unrecorded = trace_file_option(file, ID_UNRECORDED);

		if (trace_repeats_file(scan->traces[i]))
			continue;
		if (file->incomplete)
			buf_printf(out, " %s is cut short or damaged.", file->path);
		if (cut)
			buf_printf(out, " The end of %s is missing: %.1000s.", file->path, cut);
		if (unrecorded)
			buf_printf(out, " The recorder warned: %.1100s.",
				   (const char *)unrecorded->data);
	}
}

void put_trace_faults(const struct analysis *analysis, uint64_t across_gaps, struct buf *out)
{
	struct loss_totals totals = add_up_statistics(analysis->scan);

	for (size_t i = 0; i < analysis->stream_count; i++) {
		totals.marked.gaps += analysis->streams[i].gaps;
		totals.marked.lost += analysis->streams[i].lost;
		totals.marked.is_inexact |= analysis->streams[i].has_uncounted_loss;
	}
	totals.lacks_only_its_end = lacks_only_its_end(analysis);
	put_file_faults(analysis->scan, out);
	put_losses(&totals, out);
	if (across_gaps)
		buf_printf(out, " %s left out.",
			   counted(across_gaps, "interval that crosses a gap is",
				   "intervals that cross a gap are")
				   .text);
}

struct error *warn_unless_whole(const struct scan *scan, struct marked_losses losses,
				const char *effect, const struct notifier *notifier)
{
	struct loss_totals totals = add_up_statistics(scan);
	auto_buf struct buf faults = { 0 };
	uint64_t switched_off = 0;

	for (size_t i = 0; i < timeline_stream_count(scan->timeline); i++) {
		int64_t lost = timeline_final_loss(scan->timeline, i);

		if (lost)
			marked_losses_add_gap(&losses, lost);
		switched_off += lost == LOST_UNCOUNTED &&
				timeline_stream(scan->timeline, i)->buffer->scope.was_switched_off;
	}
	totals.marked = losses;
	totals.lacks_only_its_end = switched_off && switched_off == losses.gaps;
	put_file_faults(scan, &faults);
	put_losses(&totals, &faults);
	/* The kernel's count is of the whole recording, and says nothing of a window. */
	if (!losses.gaps && totals.overwritten && !timeline_has_window(scan->timeline))
		buf_printf(&faults, " The kernel overwrote %s.",
			   counted(totals.overwritten, "event", "events").text);
	if (faults.len)
		notify(notifier, NOTICE_WARNING, NOT_WHOLE "%s %s", buf_string(&faults), effect);
	return buf_check(&faults);
}
