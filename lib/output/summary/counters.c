// SPDX-License-Identifier: MIT
/* Counters: the range of a level, or how much a running total grew, and how fast. */
#include "base/clock.h"
#include "output/summary/importance.h"

#define MOST_COUNTERS 16384

struct counter_stats {
	const struct interned_name *name;
	int32_t pid; /* or 0 */
	int32_t cpu; /* or -1 */
	uint64_t readings;
	double last, change;
	struct interval_start latest;
	/* Of its levels; for a total, of its rates between readings, weighted by their times. */
	double lowest, highest, sum, weight;
	struct series *series;
};

struct counters {
	struct section section;
	struct map by_key;
};

static struct error *find_counter(struct counters *self, const struct stream_state *stream,
				  const struct decoded_mark *mark, struct counter_stats **out)
{
	struct summary *summary = self->section.summary;
	struct map *counters = &self->by_key;
	int32_t pid = mark->is_per_task ? mark->pid : 0;
	int32_t cpu = mark->is_per_cpu && !pid ? (int32_t)stream->cpu->number : -1;
	/* Names take 18 bits, and CPUs 14. */
	uint64_t key =
		(uint64_t)mark->name->index << 46 | (uint64_t)(cpu + 1) << 32 | (uint32_t)pid;

	*out = map_get(counters, key);
	if (*out || counters->count == MOST_COUNTERS)
		return NULL;
	*out = arena_alloc(&summary->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = (struct counter_stats){ mark->name, pid, cpu };
	if (summary->options.wants_pictures &&
	    !((*out)->series = arena_alloc(&summary->arena, sizeof(struct series))))
		return error_nomem();
	return map_put(counters, key, *out);
}

static void add_value(struct counter_stats *counter, double value, double weight)
{
	counter->lowest = counter->weight ? MIN(counter->lowest, value) : value;
	counter->highest = counter->weight ? MAX(counter->highest, value) : value;
	counter->sum += value * weight;
	counter->weight += weight;
}

static void add_growth(const struct summary *summary, uint64_t to, struct counter_stats *counter,
		       double growth)
{
	uint64_t from = counter->latest.ts;

	if (to <= from || !is_whole_since(counter->latest.coverage, from))
		return;

	double rate = growth / (double)(to - from) * (summary->in_seconds ? NSEC_PER_SEC : 1);

	add_value(counter, rate, (double)(to - from));
	if (counter->series)
		series_add_stretch(counter->series, since_start(summary, from),
				   since_start(summary, to), rate);
}

static struct error *add_reading(struct interval_sink *sink, const struct stream_state *stream,
				 const struct decoded_mark *mark)
{
	struct counters *self = SECTION_STATE(sink, struct counters);
	struct summary *summary = self->section.summary;
	struct counter_stats *counter;

	if (!stream->last_is_selected || !stream->cpu->is_chosen ||
	    !is_wanted_pid(&self->section, mark->is_per_task ? mark->pid : stream->last_pid))
		return NULL;
	TRY(find_counter(self, stream, mark, &counter));
	if (!counter) {
		summary->over_limits++;
		return NULL;
	}

	bool has_delta = mark->origin == ORIGIN_PERF || mark->origin == ORIGIN_PERF_SWITCH;
	double growth = counter->readings ? mark->real - counter->last : 0;

	if (has_delta)
		growth = (double)mark->delta;
	counter->change += growth;
	if (!mark->name->is_total) {
		add_value(counter, mark->real, 1);
		if (counter->series)
			series_add_reading(
				counter->series, since_start(summary, stream->last_ts), mark->real,
				is_whole_since(counter->latest.coverage, counter->latest.ts));
	} else if (mark->origin != ORIGIN_PERF_SWITCH) {
		add_growth(summary, stream->last_ts, counter, growth);
	}
	counter->readings++;
	counter->last = mark->real;
	counter->latest = (struct interval_start){ stream->last_ts, &stream->buffer->coverage };
	return NULL;
}

/* An application's own counters come first; then those that moved most, for their size. */
static void rank(const struct counter_stats *counter, struct summary_row *row)
{
	double size = MAX(counter->highest, -counter->lowest);

	row->is_urgent = counter->name->origin != ORIGIN_SYSTEM;
	if (counter->name->is_total && row->is_urgent)
		row->weight = counter->change;
	else if (size > 0)
		row->weight = counter->name->is_total
				      ? counter->sum / counter->weight / size
				      : counter->highest / size - counter->lowest / size;
}

static struct error *add_counter_row(const struct section *section,
				     const struct counter_stats *counter)
{
	struct summary *summary = section->summary;
	const struct interned_name *name = counter->name;
	const char *unit = name->unit;
	struct summary_row *row;

	if (name->is_total && counter->weight)
		unit = summary_text(summary, "%s/%s", unit, summary->in_seconds ? "s" : "tick");
	TRY(add_row(section, section->type, unit ? name->text : NULL, &row));
	ROW_SET(row, COL_UNIT, text, unit);
	ROW_SET(row, COL_COUNT, amount, counter->readings);
	ROW_SET(row, COL_CHANGE, real, counter->change);
	if (counter->pid)
		ROW_SET(row, COL_PID, id, counter->pid);
	if (counter->cpu >= 0)
		ROW_SET(row, COL_CPU, id, counter->cpu);
	if (counter->weight) {
		ROW_SET(row, COL_LOWEST, real, counter->lowest);
		ROW_SET(row, COL_MEAN, real, counter->sum / counter->weight);
		ROW_SET(row, COL_HIGHEST, real, counter->highest);
		row->series = counter->series;
	}
	rank(counter, row);
	return NULL;
}

static struct error *finish(struct section *section)
{
	const struct map *counters = &container_of(section, struct counters, section)->by_key;

	for (size_t i = 0; i < counters->capacity; i++)
		if (counters->slots[i].value)
			TRY(add_counter_row(section, counters->slots[i].value));
	return NULL;
}

static void release(struct section *section)
{
	map_release(&container_of(section, struct counters, section)->by_key);
}

const struct summary_section counters_section = {
	"counters",
	"Counters",
	{ { COL_UNIT, "unit" },
	  { COL_LOWEST, "lowest" },
	  { COL_MEAN, "mean" },
	  { COL_HIGHEST, "highest" },
	  { COL_CHANGE, "change" } },
	.sink = { .mark_types = MARK_BIT(MARK_COUNTER), .mark = add_reading },
	.size = sizeof(struct counters),
	.finish = finish,
	.release = release,
	.has_id_labels = true,
	.has_series = true,
};
