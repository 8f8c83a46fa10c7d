// SPDX-License-Identifier: MIT
/*
 * Each task's CPU time and wake-up latency. One state fills both tables, because the tasks that the
 * analysis forgets are added up by name, and a group's row must mean the same tasks in each.
 */
#include "base/strmap.h"
#include "output/summary/section.h"
#include "output/summary/timings.h"
#include "output/words.h"

#define MOST_GROUPS 1024

struct task_stats {
	uint64_t runs, run_time, longest_run;
	struct timing waits;
	uint64_t real_time_waits;
	int16_t last_priority[2]; /* of a normal and of a real-time wait */
};

/* The ended tasks of one name. */
struct task_group {
	char name[COMM_SIZE + 1];
	const char *label; /* of its rows */
	uint64_t members;
	struct task_stats stats;
};

/* Returns false if the table has no row for @stats. */
typedef bool task_row_filler(const struct section *section, struct task_stats *stats,
			     struct summary_row *row);

/* One table's rows: the file's tasks, and then the groups. */
struct task_rows {
	struct row_source source;
	const struct task_times *owner;
	task_row_filler *fill;
};

struct task_times {
	struct section section;
	struct strmap groups_by_name;
	ARRAY(struct task_group *) groups;
};

const struct summary_section wakeups_section = {
	"wakeups",
	"Wake-up latency",
	{ { COL_PID, "pid" },
	  { COL_PRIORITY, "priority" },
	  { COL_COUNT, "count" },
	  SPREAD_COLUMNS },
	.diff = { PER_INTERVAL_COLUMNS, .names_tasks = true },
};

static never_inline struct error *add_wait(struct task_stats *stats, const struct interval *wait)
{
	int32_t priority = wait->task->wait.priority;
	bool is_real_time = priority < FIRST_NORMAL_PRIORITY;

	stats->real_time_waits += is_real_time;
	stats->last_priority[is_real_time] = (int16_t)priority;
	return timing_add(&stats->waits, wait->end - wait->queued, wait->end);
}

/* A run counts for as much of it as is known, but a wait only if it is exact. */
static struct error *add_interval(struct interval_sink *sink, const struct interval *interval)
{
	struct task_stats *stats = task_data(sink, interval->task);

	if (interval->kind == INTERVAL_RUNNABLE)
		return interval->flags || !interval->queued ? NULL : add_wait(stats, interval);
	stats->runs += interval->duration != 0;
	stats->run_time += interval->duration;
	stats->longest_run = MAX(stats->longest_run, interval->duration);
	return NULL;
}

static struct error *find_group(struct task_times *self, const char *name, struct task_group **out)
{
	*out = strmap_get(&self->groups_by_name, name, strlen(name));
	if (*out)
		return NULL;
	if (self->groups.count >= MOST_GROUPS && strcmp(name, "(other)"))
		return find_group(self, "(other)", out);
	*out = arena_alloc(&self->section.summary->arena, sizeof(**out));

	struct task_group **slot = *out ? array_push(&self->groups) : NULL;

	if (!slot)
		return error_nomem();
	*slot = *out;
	memcpy((*out)->name, name, strlen(name));
	return strmap_add(&self->groups_by_name, (*out)->name, strlen(name), *out);
}

static struct error *merge_stats(struct task_stats *into, const struct task_stats *from)
{
	into->runs += from->runs;
	into->run_time += from->run_time;
	into->longest_run = MAX(into->longest_run, from->longest_run);
	into->real_time_waits += from->real_time_waits;
	if (from->real_time_waits)
		into->last_priority[true] = from->last_priority[true];
	if (from->real_time_waits < from->waits.durations.count)
		into->last_priority[false] = from->last_priority[false];
	if (from->waits.durations.max > into->waits.durations.max)
		into->waits.max_ended = from->waits.max_ended;
	return distribution_merge(&into->waits.durations, &from->waits.durations);
}

static struct error *join_group(struct interval_sink *sink, struct task *task)
{
	struct task_times *self = SECTION_STATE(sink, struct task_times);
	struct task_stats *stats = task_data(sink, task);
	struct task_group *group;

	if (!task_is_partly_traced(self->section.file, task) &&
	    (stats->runs || stats->waits.durations.count)) {
		TRY(find_group(self, task->info.name, &group));
		TRY(merge_stats(&group->stats, stats));
		group->members++;
	}
	distribution_release(&stats->waits.durations);
	return NULL;
}

static bool fill_cpu_time(const struct section *section, struct task_stats *stats,
			  struct summary_row *row)
{
	struct time_window span = section->summary->analysis->span;

	ROW_SET(row, COL_COUNT, amount, stats->runs);
	ROW_SET(row, COL_TOTAL, amount, stats->run_time);
	ROW_SET(row, COL_PERCENT, real,
		100 * (double)stats->run_time / (double)MAX(span.to - span.from, 1));
	ROW_SET(row, COL_MAX, amount, stats->longest_run);
	row->weight = (double)stats->run_time;
	return stats->runs;
}

static bool fill_wakeups(const struct section *section, struct task_stats *stats,
			 struct summary_row *row)
{
	(void)section;
	if (!stats->waits.durations.count)
		return false;
	timing_fill_row(&stats->waits, row);
	/* A task that holds a lock may inherit a real-time priority now and then. */
	row->is_urgent = 2 * stats->real_time_waits >= stats->waits.durations.count;
	row->weight = (double)stats->waits.durations.max;
	ROW_SET(row, COL_PRIORITY, id, stats->last_priority[row->is_urgent]);
	return true;
}

static bool make_row(const struct row_source *source, size_t index, struct summary_row *row)
{
	const struct task_rows *rows = container_of(source, const struct task_rows, source);
	const struct section *section = &rows->owner->section;
	const struct file_state *file = section->file;

	if (index >= file->tasks.count) {
		struct task_group *group = rows->owner->groups.items[index - file->tasks.count];

		name_row(section, group->label, row);
		return rows->fill(section, &group->stats, row);
	}

	struct task *task = file->tasks.items[index];

	if (!task->info.pid || task_is_partly_traced(file, task))
		return false;
	name_row(section, task->info.name, row);
	ROW_SET(row, COL_PID, id, task->info.pid);
	return rows->fill(section, task_data(&section->sink, task), row);
}

static struct error *add_table(const struct task_times *self, const struct summary_section *type,
			       task_row_filler *fill)
{
	struct task_rows *rows = arena_alloc(&self->section.summary->arena, sizeof(*rows));

	if (!rows)
		return error_nomem();
	*rows = (struct task_rows){
		{ self->section.file->tasks.count + self->groups.count, make_row }, self, fill
	};
	return add_row_source(&self->section, type, &rows->source);
}

static struct error *finish(struct section *section)
{
	struct task_times *self = container_of(section, struct task_times, section);

	array_for_each(group, &self->groups) {
		(*group)->label = summary_text(section->summary, "%s (%s ended)", (*group)->name,
					       count_words((*group)->members).text);
		if (!(*group)->label)
			return error_nomem();
	}
	TRY(add_table(self, section->type, fill_cpu_time));
	return add_table(self, &wakeups_section, fill_wakeups);
}

static void release(struct section *section)
{
	struct task_times *self = container_of(section, struct task_times, section);

	array_for_each(task, &section->file->tasks) {
		struct task_stats *stats = task_data(&section->sink, *task);

		distribution_release(&stats->waits.durations);
	}
	array_for_each(group, &self->groups)
		distribution_release(&(*group)->stats.waits.durations);
	free((void *)self->groups.items);
	strmap_release(&self->groups_by_name);
}

const struct summary_section cpu_time_section = {
	"cpu_time",
	"CPU time",
	{ { COL_PID, "pid" },
	  { COL_COUNT, "runs" },
	  { COL_TOTAL, "total" },
	  { COL_PERCENT, "of a CPU" },
	  { COL_MAX, "longest" } },
	.sink = { KIND_BIT(INTERVAL_RUNNING) | KIND_BIT(INTERVAL_RUNNABLE),
		  INTERVAL_NO_BEGIN | INTERVAL_NO_END | INTERVAL_UNFINISHED, add_interval,
		  .task_data_size = sizeof(struct task_stats), .task_gone = join_group },
	.size = sizeof(struct task_times),
	.finish = finish,
	.release = release,
	.diff = { COLUMN_BIT(COL_TOTAL), .names_tasks = true },
};
