// SPDX-License-Identifier: MIT
/* How busy each CPU was, out of the time in which it is known what ran. No filter changes it. */
#include "output/summary/section.h"

struct cpu_use {
	uint64_t busy_time, known_time;
	struct series *series; /* if pictures are wanted */
};

struct cpus {
	struct section section;
	struct cpu_use *by_number;
};

static struct error *start(struct section *section)
{
	struct cpus *self = container_of(section, struct cpus, section);
	struct arena *arena = &section->summary->arena;
	const struct file_state *file = section->file;

	self->by_number = arena_alloc(arena, (file->cpu_count + 1) * sizeof(*self->by_number));
	if (!self->by_number)
		return error_nomem();
	for (uint32_t i = 0; section->summary->options.wants_pictures && i < file->cpu_count; i++)
		if (file->cpus[i] &&
		    !(self->by_number[i].series = arena_alloc(arena, sizeof(struct series))))
			return error_nomem();
	return NULL;
}

static struct error *add_run(struct interval_sink *sink, const struct interval *run)
{
	const struct cpus *self = SECTION_STATE(sink, struct cpus);
	struct cpu_use *use = &self->by_number[run->stream->cpu->number];
	bool is_busy = run->task->info.pid;

	use->known_time += run->duration;
	use->busy_time += is_busy ? run->duration : 0;
	if (unlikely(use->series) && run->duration)
		series_add_stretch(use->series, since_start(self->section.summary, run->start),
				   since_start(self->section.summary, run->end), is_busy ? 100 : 0);
	return NULL;
}

static struct error *finish(struct section *section)
{
	const struct cpus *self = container_of(section, struct cpus, section);
	const struct file_state *file = section->file;
	struct summary_row *row;

	if (traces_only_some_tasks(file))
		return NULL;
	for (uint32_t i = 0; i < file->cpu_count; i++) {
		const struct cpu_use *use = &self->by_number[i];

		if (!use->known_time || !file->cpus[i]->is_chosen)
			continue;
		TRY(add_row(section, section->type, summary_text(section->summary, "CPU %u", i),
			    &row));
		ROW_SET(row, COL_CPU, id, i);
		ROW_SET(row, COL_COUNT, amount, file->cpus[i]->switches);
		ROW_SET(row, COL_TOTAL, amount, use->busy_time);
		ROW_SET(row, COL_PERCENT, real,
			100 * (double)use->busy_time / (double)use->known_time);
		row->series = use->series;
	}
	return NULL;
}

const struct summary_section cpus_section = {
	"cpus",
	"CPU use",
	{ { COL_COUNT, "switches" }, { COL_TOTAL, "busy" }, { COL_PERCENT, "share" } },
	.sink = { KIND_BIT(INTERVAL_RUNNING), INTERVAL_ANY_FLAGS, add_run },
	.size = sizeof(struct cpus),
	.start = start,
	.finish = finish,
	.sees_every_task = true,
	.keeps_order = true,
	.has_series = true,
	.series_top = 100,
};
