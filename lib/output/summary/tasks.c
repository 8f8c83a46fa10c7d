// SPDX-License-Identifier: MIT
/*
 * Each task's states, CPU time and waits. One state fills all four tables, because the tasks that
 * the analysis forgets are added up by name, and a group's row must mean the same tasks in each.
 *
 * A trace may have a million tasks, so their rows are not stored, and past a limit their figures
 * are kept packed.
 */
#include "base/strmap.h"
#include "base/varint.h"
#include "output/summary/importance.h"
#include "output/summary/timings.h"
#include "output/summary/worst.h"
#include "output/words.h"

#define MOST_GROUPS 1024
#define MOST_UNPACKED 16384
#define OTHER_GROUP "(other)"

struct wait_stats {
	struct timing timing;
	int16_t last_priority[2]; /* of a normal and of a real-time wait */
	bool longest_is_real_time : 1;
	uint32_t real_time_count : 31;
};

struct task_stats {
	uint64_t times[STATE_COUNT]; /* by the kind of interval */
	uint64_t longest_run;
	/* Until a task is preempted, its waits are its wake-ups, and are kept only once. */
	bool was_preempted : 1;
	uint64_t runs : 63;
	struct wait_stats waits;
	struct wait_stats wakeups; /* after that */
};

/* What each task has room for. Figures that outgrow it are unpacked, whatever the limit. */
union stats_slot {
	struct task_stats *unpacked;
	struct {
		uint8_t packed[55];
		bool is_unpacked;
	};
};

/* The ended tasks of one name. */
struct task_group {
	struct task_snapshot info; /* with no pid */
	const char *label;	   /* of its rows */
	uint64_t members;
	struct task_stats stats;
};

struct task_times {
	struct section section;
	struct strmap groups_by_name;
	ARRAY(struct task_group *) groups;
	size_t unpacked_count;
};

/* A task or a group, whose row is being made. */
struct row_subject {
	const struct task_snapshot *info;
	struct task_stats *stats;
	uint64_t trace_length;
};

/* Returns false if the table has no row for @subject. */
typedef bool task_row_filler(const struct row_subject *subject, struct summary_row *row);

/* One table's rows: the file's tasks, and then the groups. */
struct task_rows {
	struct row_source source;
	const struct task_times *owner;
	task_row_filler *fill;
	uint64_t trace_length;
};

static struct wait_stats *wakeups_of(struct task_stats *stats)
{
	return stats->was_preempted ? &stats->wakeups : &stats->waits;
}

static void release_stats(struct task_stats *stats)
{
	distribution_release(&stats->waits.timing.durations);
	distribution_release(&stats->wakeups.timing.durations);
}

static uint64_t count_of(const struct wait_stats *waits)
{
	return waits->timing.durations.count;
}

static struct error *merge_waits(struct wait_stats *into, const struct wait_stats *from)
{
	into->real_time_count += from->real_time_count;
	if (from->real_time_count)
		into->last_priority[true] = from->last_priority[true];
	if (from->real_time_count < count_of(from))
		into->last_priority[false] = from->last_priority[false];
	if (from->timing.durations.max > into->timing.durations.max || !count_of(into)) {
		into->timing.max_ended = from->timing.max_ended;
		into->longest_is_real_time = from->longest_is_real_time;
	}
	return distribution_merge(&into->timing.durations, &from->timing.durations);
}

/* From now on, the wake-ups are kept apart from the waits. */
static struct error *separate_wakeups(struct task_stats *stats)
{
	if (stats->was_preempted)
		return NULL;
	stats->was_preempted = true;
	return merge_waits(&stats->wakeups, &stats->waits);
}

static always_inline struct error *count_wait(struct wait_stats *waits, const struct interval *wait,
					      uint64_t start)
{
	int32_t priority = wait->task->wait.priority;
	bool is_real_time = priority < FIRST_NORMAL_PRIORITY;

	if (unlikely(is_real_time))
		waits->real_time_count++;
	if (unlikely(wait->end - start >= waits->timing.durations.max))
		waits->longest_is_real_time = is_real_time;
	waits->last_priority[is_real_time] = (int16_t)priority;
	return timing_add(&waits->timing, wait->end - start, wait->end);
}

static never_inline struct error *add_wait(struct task_stats *stats, const struct interval *wait)
{
	uint64_t start = wait_start(wait);

	if (start != wait->queued && unlikely(!stats->was_preempted))
		TRY(separate_wakeups(stats));
	TRY(count_wait(&stats->waits, wait, start));
	if (!wait->queued || !stats->was_preempted)
		return NULL;
	return count_wait(&stats->wakeups, wait, wait->queued);
}

/* A state counts for as much of it as is known, but a wait joins the spread only if it is exact. */
static always_inline struct error *count_interval(struct task_stats *stats,
						  const struct interval *interval)
{
	stats->times[interval->kind] += interval->duration;
	if (interval->kind == INTERVAL_RUNNING) {
		stats->runs += interval->duration != 0;
		stats->longest_run = MAX(stats->longest_run, interval->duration);
	} else if (interval->kind == INTERVAL_RUNNABLE && !interval->flags) {
		return add_wait(stats, interval);
	}
	return NULL;
}

/* XORs figures that are often alike, so that they pack into fewer bytes. It undoes itself. */
static void toggle_deltas(struct task_stats *stats)
{
	struct timing *waits = &stats->waits.timing, *wakeups = &stats->wakeups.timing;

	waits->durations.total ^= waits->durations.max;
	waits->durations.min ^= waits->durations.max;
	wakeups->durations.total ^= wakeups->durations.max;
	wakeups->durations.min ^= wakeups->durations.max;
	if (wakeups->durations.count)
		wakeups->max_ended ^= waits->max_ended;
}

static bool pack_stats(struct task_stats stats, union stats_slot *slot)
{
	toggle_deltas(&stats);
	return varints_pack(&stats, sizeof(stats), slot->packed, sizeof(slot->packed));
}

/* They may be put in @space, where changes to them are not kept. */
static struct task_stats *stats_in(const union stats_slot *slot, struct task_stats *space)
{
	if (slot->is_unpacked)
		return slot->unpacked;
	varints_unpack(slot->packed, space, sizeof(*space));
	toggle_deltas(space);
	return space;
}

static struct error *store_stats(struct task_times *self, union stats_slot *slot,
				 struct task_stats *stats)
{
	if (self->unpacked_count >= MOST_UNPACKED && pack_stats(*stats, slot))
		return NULL;
	memset(slot, 0, sizeof(*slot));
	slot->unpacked = malloc(sizeof(*stats));
	if (!slot->unpacked) {
		release_stats(stats);
		return error_nomem();
	}
	*slot->unpacked = *stats;
	slot->is_unpacked = true;
	self->unpacked_count++;
	return NULL;
}

static void release_slot(struct task_times *self, union stats_slot *slot)
{
	struct task_stats space;

	release_stats(stats_in(slot, &space));
	if (slot->is_unpacked) {
		free(slot->unpacked);
		self->unpacked_count--;
	}
	memset(slot, 0, sizeof(*slot));
}

static never_inline struct error *add_to_packed(struct task_times *self, union stats_slot *slot,
						const struct interval *interval)
{
	struct task_stats stats;
	auto_error struct error *err = count_interval(stats_in(slot, &stats), interval);

	TRY(store_stats(self, slot, &stats));
	return take_ptr(&err);
}

static struct error *add_interval(struct interval_sink *sink, const struct interval *interval)
{
	union stats_slot *slot = task_data(sink, interval->task);

	if (likely(slot->is_unpacked))
		return count_interval(slot->unpacked, interval);
	return add_to_packed(SECTION_STATE(sink, struct task_times), slot, interval);
}

static struct error *find_group(struct task_times *self, const char *name, struct task_group **out)
{
	*out = strmap_get(&self->groups_by_name, name, strlen(name));
	if (*out)
		return NULL;
	if (self->groups.count >= MOST_GROUPS && strcmp(name, OTHER_GROUP))
		return find_group(self, OTHER_GROUP, out);
	*out = arena_alloc(&self->section.summary->arena, sizeof(**out));

	struct task_group **slot = *out ? array_push(&self->groups) : NULL;

	if (!slot)
		return error_nomem();
	*slot = *out;
	memcpy((*out)->info.name, name, strlen(name));
	return strmap_add(&self->groups_by_name, (*out)->info.name, strlen(name), *out);
}

static struct error *merge_stats(struct task_stats *into, struct task_stats *from)
{
	for (int state = 0; state < STATE_COUNT; state++)
		into->times[state] += from->times[state];
	into->runs += from->runs;
	into->longest_run = MAX(into->longest_run, from->longest_run);
	TRY(separate_wakeups(into));
	TRY(merge_waits(&into->waits, &from->waits));
	return merge_waits(&into->wakeups, wakeups_of(from));
}

static uint64_t known_time(const struct task_stats *stats)
{
	uint64_t sum = 0;

	for (int state = 0; state < STATE_COUNT; state++)
		sum += stats->times[state];
	return sum;
}

static bool is_listed(const struct section *section, const struct task *task)
{
	return task->info.pid && !task_is_partly_traced(section->file, task) &&
	       is_wanted_task(section, task);
}

static struct error *join_group(struct interval_sink *sink, struct task *task)
{
	struct task_times *self = SECTION_STATE(sink, struct task_times);
	struct task_stats space, *stats = stats_in(task_data(sink, task), &space);
	struct task_group *group;

	if (is_listed(&self->section, task) && (known_time(stats) || count_of(&stats->waits))) {
		TRY(find_group(self, task->info.name, &group));
		TRY(merge_stats(&group->stats, stats));
		group->members++;
	}
	release_slot(self, task_data(sink, task));
	return NULL;
}

static void set_share(const struct row_subject *subject, struct summary_row *row)
{
	ROW_SET(row, COL_PERCENT, real,
		100 * (double)subject->stats->times[INTERVAL_RUNNING] /
			(double)MAX(subject->trace_length, 1));
}

static bool fill_cpu_time(const struct row_subject *subject, struct summary_row *row)
{
	const struct task_stats *stats = subject->stats;

	ROW_SET(row, COL_COUNT, amount, stats->runs);
	ROW_SET(row, COL_TOTAL, amount, stats->times[INTERVAL_RUNNING]);
	set_share(subject, row);
	ROW_SET(row, COL_MAX, amount, stats->longest_run);
	row->weight = (double)stats->times[INTERVAL_RUNNING];
	return stats->runs;
}

static bool fill_states(const struct row_subject *subject, struct summary_row *row)
{
	const uint64_t *times = subject->stats->times;
	uint64_t total = known_time(subject->stats);

	ROW_SET(row, COL_TOTAL, amount, total);
	set_share(subject, row);
	ROW_SET(row, COL_RUNNING, amount, times[INTERVAL_RUNNING]);
	ROW_SET(row, COL_RUNNABLE, amount, times[INTERVAL_RUNNABLE]);
	ROW_SET(row, COL_SLEEPING, amount, times[INTERVAL_SLEEPING]);
	ROW_SET(row, COL_BLOCKED, amount, times[INTERVAL_BLOCKED]);
	/* A task that sleeps mostly has nothing to do. */
	row->weight = time_importance(subject->info, total - times[INTERVAL_SLEEPING]);
	return total;
}

static bool fill_spread(const struct row_subject *subject, struct wait_stats *waits,
			struct summary_row *row)
{
	if (!count_of(waits))
		return false;

	/* A task may start as a normal one, or inherit a real-time priority now and then. */
	bool is_real_time = waits->longest_is_real_time ||
			    2 * (uint64_t)waits->real_time_count >= count_of(waits);
	int priority = waits->last_priority[is_real_time];

	timing_fill_row(&waits->timing, row);
	ROW_SET(row, COL_PRIORITY, id, priority);
	row->weight = wait_importance(subject->info, priority, waits->timing.durations.max);
	return true;
}

static bool fill_waits(const struct row_subject *subject, struct summary_row *row)
{
	struct task_stats *stats = subject->stats;

	ROW_SET(row, COL_PREEMPTIONS, amount,
		count_of(&stats->waits) - count_of(wakeups_of(stats)));
	return fill_spread(subject, &stats->waits, row);
}

static bool fill_wakeups(const struct row_subject *subject, struct summary_row *row)
{
	return fill_spread(subject, wakeups_of(subject->stats), row);
}

static bool make_row(const struct row_source *source, size_t index, struct summary_row *row)
{
	const struct task_rows *rows = container_of(source, const struct task_rows, source);
	const struct section *section = &rows->owner->section;
	const struct file_state *file = section->file;
	struct row_subject subject = { .trace_length = rows->trace_length };
	struct task_stats space;

	if (index < file->tasks.count) {
		struct task *task = file->tasks.items[index];

		if (!is_listed(section, task))
			return false;
		subject.info = &task->info;
		subject.stats = stats_in(task_data(&section->sink, task), &space);
		name_row(section, task->info.name, row);
		ROW_SET(row, COL_PID, id, task->info.pid);
	} else {
		struct task_group *group = rows->owner->groups.items[index - file->tasks.count];

		subject.info = &group->info;
		subject.stats = &group->stats;
		name_row(section, group->label, row);
		row->group_name = group->info.name;
	}
	row->is_last = is_recorders_thread(file, subject.info);
	return rows->fill(&subject, row);
}

/* Each file is a machine of its own, and may have been recorded at another time. */
static uint64_t length_of_trace(const struct file_state *file)
{
	const struct analysis *analysis = file->analysis;
	struct time_window span = { UINT64_MAX, 0 };

	for (const struct stream_state *stream = analysis->streams;
	     stream < analysis->streams + analysis->stream_count; stream++) {
		if (stream->file != file || !stream->events)
			continue;
		span.from = MIN(span.from, stream->first_ts);
		span.to = MAX(span.to, stream->buffer->end_ts);
	}
	return span.to - MIN(span.from, span.to);
}

static struct error *add_table(const struct task_times *self, const struct summary_section *type,
			       task_row_filler *fill)
{
	const struct file_state *file = self->section.file;
	struct task_rows *rows = arena_alloc(&self->section.summary->arena, sizeof(*rows));

	if (!rows)
		return error_nomem();
	*rows = (struct task_rows){ { file->tasks.count + self->groups.count, make_row },
				    self,
				    fill,
				    length_of_trace(file) };
	return add_row_source(&self->section, type, &rows->source);
}

static struct error *finish(struct section *section)
{
	struct task_times *self = container_of(section, struct task_times, section);

	array_for_each(group, &self->groups) {
		(*group)->label =
			summary_text(section->summary, "%s (%s ended)", (*group)->info.name,
				     count_words((*group)->members).text);
		if (!(*group)->label)
			return error_nomem();
	}
	TRY(add_table(self, &states_section, fill_states));
	TRY(add_table(self, &waits_section, fill_waits));
	TRY(add_table(self, &wakeups_section, fill_wakeups));
	return add_table(self, &cpu_time_section, fill_cpu_time);
}

static void release(struct section *section)
{
	struct task_times *self = container_of(section, struct task_times, section);

	array_for_each(task, &section->file->tasks)
		release_slot(self, task_data(&section->sink, *task));
	array_for_each(group, &self->groups)
		release_stats(&(*group)->stats);
	free((void *)self->groups.items);
	strmap_release(&self->groups_by_name);
}

const struct summary_section states_section = {
	"thread_states",
	"Thread states",
	{ { COL_PID, "pid" },
	  { COL_PERCENT, "of a CPU" },
	  { COL_RUNNING, "running" },
	  { COL_RUNNABLE, "runnable" },
	  { COL_SLEEPING, "sleeping" },
	  { COL_BLOCKED, "blocked" } },
	.sink = { STATE_KINDS, INTERVAL_NO_BEGIN | INTERVAL_NO_END | INTERVAL_UNFINISHED,
		  add_interval, .task_data_size = sizeof(union stats_slot),
		  .task_gone = join_group },
	.size = sizeof(struct task_times),
	.finish = finish,
	.release = release,
	.sees_every_task = true,
	.explains = EXPLAIN_TASK,
	.diff = { COLUMN_BIT(COL_RUNNABLE) | COLUMN_BIT(COL_BLOCKED), .names_tasks = true },
};

const struct summary_section waits_section = {
	"waits",
	"All waits for a CPU",
	{ { COL_PID, "pid" },
	  { COL_PRIORITY, "priority" },
	  { COL_COUNT, "count" },
	  { COL_PREEMPTIONS, "preempted" },
	  SPREAD_COLUMNS },
	.explains = EXPLAIN_TASK,
	.diff = { PER_INTERVAL_COLUMNS, .names_tasks = true },
};

const struct summary_section wakeups_section = {
	"wakeups",
	"Wake-up latency",
	{ { COL_PID, "pid" },
	  { COL_PRIORITY, "priority" },
	  { COL_COUNT, "count" },
	  SPREAD_COLUMNS },
	.explains = EXPLAIN_TASK,
	.diff = { PER_INTERVAL_COLUMNS, .names_tasks = true },
};

const struct summary_section cpu_time_section = {
	"cpu_time",
	"CPU time",
	{ { COL_PID, "pid" },
	  { COL_COUNT, "runs" },
	  { COL_TOTAL, "total" },
	  { COL_PERCENT, "of a CPU" },
	  { COL_MAX, "longest" } },
	.explains = EXPLAIN_TASK,
	.diff = { COLUMN_BIT(COL_TOTAL), .names_tasks = true },
};
