// SPDX-License-Identifier: MIT
#include "output/wholeness.h"

#include "analysis/losses.h"
#include "output/words.h"

struct loss_totals {
	uint64_t gaps, lost, unmarked, overwritten;
	bool is_inexact; /* some gap has no count */
};

static struct loss_totals add_up_losses(const struct analysis *analysis)
{
	struct loss_totals totals = { 0 };

	for (size_t i = 0; i < analysis->scan->trace_count; i++) {
		const struct trace *trace = analysis->scan->traces[i];

		if (trace_repeats_file(trace))
			continue;
		totals.unmarked += count_unmarked_losses(trace->file);
		totals.overwritten += count_overwritten(trace->file);
	}
	for (size_t i = 0; i < analysis->stream_count; i++) {
		totals.gaps += analysis->streams[i].gaps;
		totals.lost += analysis->streams[i].lost;
		totals.is_inexact |= analysis->streams[i].has_uncounted_loss;
	}
	return totals;
}

static void put_losses(const struct analysis *analysis, struct buf *out)
{
	struct loss_totals totals = add_up_losses(analysis);

	if (lacks_only_its_end(analysis))
		buf_puts(out, " Tracing was switched off before the recording ended; "
			      "no event was lost until then.");
	else if (totals.gaps && totals.lost)
		buf_printf(out, " %s%s lost, in %s.", totals.is_inexact ? "Over " : "",
			   counted(totals.lost, "event was", "events were").text,
			   counted(totals.gaps, "gap", "gaps").text);
	else if (totals.gaps)
		buf_printf(out, " Events were lost, in %s.",
			   counted(totals.gaps, "gap", "gaps").text);
	if (totals.unmarked)
		buf_printf(out,
			   " The kernel dropped %s without marking where, so figures may be off.",
			   counted(totals.unmarked, "event", "events").text);
	else if (totals.is_inexact && totals.overwritten > totals.lost)
		buf_printf(out, " The kernel counted %s in the whole recording.",
			   count_words(totals.overwritten).text);
}

void put_trace_faults(const struct analysis *analysis, uint64_t across_gaps, struct buf *out)
{
	for (size_t i = 0; i < analysis->scan->trace_count; i++) {
		const struct trace_file *file = analysis->scan->traces[i]->file;
		const char *cut = trace_file_cut_reason(file);
		const struct trace_option *unrecorded = trace_file_option(file, ID_UNRECORDED);

		if (file->incomplete)
			buf_printf(out, " %s is cut short or damaged.", file->path);
		if (cut)
			buf_printf(out, " The end of %s is missing: %.1000s.", file->path, cut);
		if (unrecorded)
			buf_printf(out, " The recorder warned: %.1100s.",
				   (const char *)unrecorded->data);
	}
	put_losses(analysis, out);
	if (across_gaps)
		buf_printf(out, " %s left out.",
			   counted(across_gaps, "interval that crosses a gap is",
				   "intervals that cross a gap are")
				   .text);
}
