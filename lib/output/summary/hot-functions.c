// SPDX-License-Identifier: MIT
/* The functions in which samples were taken, and their callers. */
#include "analysis/profile.h"
#include "base/words.h"
#include "format/soft-names.h"
#include "output/summary/importance.h"
#include "output/words.h"

struct hot_functions {
	struct section section;
	struct profile profile;
	struct row_source rows;
	uint64_t idle_count;
};

static struct error *add_sample(struct interval_sink *sink, const struct stream_state *stream,
				const struct scan_event *event)
{
	struct hot_functions *self = SECTION_STATE(sink, struct hot_functions);

	if (!event->is_selected || !stream->cpu->is_chosen ||
	    !is_wanted_pid(&self->section, event->pid))
		return NULL;
	self->section.summary->samples++;
	if (!sample_is_idle(event))
		return profile_add(&self->profile, event);
	self->idle_count++;
	return NULL;
}

static bool make_row(const struct row_source *source, size_t index, struct summary_row *row)
{
	const struct hot_functions *self = container_of(source, struct hot_functions, rows);
	const struct profile *profile = &self->profile;
	const struct hot_function *function = profile->functions.items[index];

	name_row(&self->section, function->name, row);
	ROW_SET(row, COL_COUNT, amount, function->own.count);
	ROW_SET(row, COL_TOTAL_COUNT, amount, function->total.count);
	ROW_SET(row, COL_PERCENT, real, profile_percent(profile, function->own));
	ROW_SET(row, COL_TOTAL_PERCENT, real, profile_percent(profile, function->total));
	if (!profile->lacks_time) {
		ROW_SET(row, COL_OWN, amount, function->own.weight);
		ROW_SET(row, COL_TOTAL, amount, function->total.weight);
	}
	row->weight = (double)function->own.weight;
	return true;
}

/* Code in a file is at least FILE+OFFSET, so a bare user address is in no file that is known. */
static uint64_t count_unnamed(const struct profile *profile)
{
	uint64_t count = 0;

	array_for_each(function, &profile->functions)
		if (has_prefix((*function)->name, "0x") && !strchr((*function)->name, ' '))
			count += (*function)->own.count;
	return count;
}

static struct error *add_sample_notes(const struct hot_functions *self)
{
	struct summary *summary = self->section.summary;
	const struct profile *profile = &self->profile;
	bool has_several = summary->scan->trace_count > 1;
	const char *in = has_several ? " in " : "";
	const char *path = has_several ? self->section.file->trace->file->path : "";
	uint64_t unnamed = count_unnamed(profile);

	if (profile->cut_count)
		TRY(add_note(
			summary,
			summary_text(
				summary,
				"%s of %s%s%s (%.1f%%) had a stack that is cut, shown as " CUT_FRAME
				", so the totals of outer functions may be too low. Frame pointers "
				"would help: -fno-omit-frame-pointer, or Java's -XX:+PreserveFramePointer.",
				count_words(profile->cut_count).text,
				counted(profile->all.count, "sample", "samples").text, in, path,
				100 * (double)profile->cut_count / (double)profile->all.count)));
	if (unnamed * 100 > profile->all.count)
		TRY(add_note(
			summary,
			summary_text(
				summary,
				"%s of %s%s%s had only an address. Code that is compiled at run time needs "
				"/tmp/perf-PID.map, as node --perf-basic-prof writes; flyrec-record(1) has the "
				"options for Java and Python.",
				count_words(unnamed).text,
				counted(profile->all.count, "sample", "samples").text, in, path)));
	if (self->idle_count && profile->all.count)
		TRY(add_note(summary,
			     summary_text(summary,
					  "The hottest functions leave out %s of idle CPUs%s%s.",
					  counted(self->idle_count, "sample", "samples").text, in,
					  path)));
	if (profile->is_full)
		TRY(add_note(summary,
			     "Too many functions were sampled, so some count as " OTHER_NAME "."));
	return NULL;
}

static struct error *finish(struct section *section)
{
	struct hot_functions *self = container_of(section, struct hot_functions, section);

	profile_sort(&self->profile);
	self->rows = (struct row_source){ self->profile.functions.count, make_row };
	TRY(add_row_source(section, section->type, &self->rows));
	return add_sample_notes(self);
}

static void release(struct section *section)
{
	profile_release(&container_of(section, struct hot_functions, section)->profile);
}

const struct summary_section hot_functions_section = {
	"hot_functions",
	"Hottest functions",
	{ { COL_PERCENT, "own%" },
	  { COL_OWN, "own" },
	  { COL_TOTAL_PERCENT, "total%" },
	  { COL_TOTAL, "total" },
	  { COL_COUNT, "samples" } },
	.sink = { .roles = ROLE_BIT(ROLE_SAMPLE), .event = add_sample },
	.size = sizeof(struct hot_functions),
	.finish = finish,
	.release = release,
	.has_long_names = true,
	.diff = { COLUMN_BIT(COL_OWN), .is_sampled = true },
};
