// SPDX-License-Identifier: MIT
/*
 * Each CPU's latest runs are kept in a ring. The longest waits so far are kept too, one for each
 * task. Most are soon outdone, so they are explained from the rings only now and then, often enough
 * that no ring has wrapped since. Another ring has the migrations of tasks that were waiting.
 */
#include "output/summary/worst.h"

#include "output/summary/commands.h"
#include "output/summary/importance.h"

#define WORST_SHOWN 5
/* More are kept than are shown, since some may turn out to be of tasks that are partly traced. */
#define WORST_KEPT 24
#define HISTORY_BUDGET (32 * MiB)
#define LONGEST_HISTORY 32768
#define SHORTEST_HISTORY 64
/* A run narrower than this part of a scene could not be seen. */
#define SCENE_DETAIL 1000

struct run_history {
	struct task_run *runs; /* a ring; NULL before the first */
	uint64_t count;
};

struct migration {
	uint64_t ts;
	int32_t pid;
	uint16_t to; /* or UNKNOWN_CPU */
};

struct worst_waits {
	struct section section;
	struct run_history *histories; /* by CPU */
	size_t history_size;
	struct migration *migrations; /* a ring of that size; NULL before the first */
	uint64_t migration_count;
	/* Each array has the normal tasks' at 0, and the real-time ones' at 1. */
	uint64_t thresholds[2]; /* a wait must be longer to be kept */
	size_t counts[2];
	struct worst_case cases[2][WORST_KEPT];
};

static uint64_t length_of(const struct worst_case *one)
{
	return one->end - one->start;
}

static struct error *start(struct section *section)
{
	struct worst_waits *self = container_of(section, struct worst_waits, section);
	struct summary *summary = section->summary;
	uint64_t cpus = 0;

	for (size_t i = 0; i < summary->scan->trace_count; i++)
		cpus += summary->analysis->files[i].cpu_count;
	self->history_size = LONGEST_HISTORY;
	while (self->history_size > SHORTEST_HISTORY &&
	       cpus * self->history_size * sizeof(struct task_run) > HISTORY_BUDGET)
		self->history_size /= 2;
	self->histories = arena_alloc(&summary->arena,
				      (section->file->cpu_count + 1) * sizeof(*self->histories));
	return self->histories ? NULL : error_nomem();
}

static void release_scene(struct worst_case *one)
{
	for (size_t i = 0; i < one->scene_count; i++)
		free(one->scene[i].runs.items);
}

static void release(struct section *section)
{
	struct worst_waits *self = container_of(section, struct worst_waits, section);

	for (int kind = 0; kind < 2; kind++)
		for (size_t i = 0; i < self->counts[kind]; i++)
			release_scene(&self->cases[kind][i]);
	for (uint32_t i = 0; self->histories && i < section->file->cpu_count; i++)
		free(self->histories[i].runs);
	free(self->migrations);
}

static struct worst_case *mildest_of(struct worst_case *cases)
{
	struct worst_case *mildest = cases;

	for (struct worst_case *one = cases; one < cases + WORST_KEPT; one++)
		if (one->weight < mildest->weight)
			mildest = one;
	return mildest;
}

/* Returns the case that the wait of @task would replace. */
static struct worst_case *place_for(struct worst_waits *self, bool is_real_time,
				    const struct task *task)
{
	struct worst_case *cases = self->cases[is_real_time];
	size_t count = self->counts[is_real_time];

	for (struct worst_case *one = cases; one < cases + count; one++)
		if (one->task.pid == task->info.pid)
			return one;
	return count == WORST_KEPT ? mildest_of(cases) : cases + count;
}

static never_inline void keep_wait(struct worst_waits *self, const struct interval *interval)
{
	const struct section *section = &self->section;
	const struct task *task = interval->task;
	const struct cpu_state *cpu = interval->stream->cpu;
	const struct cpu_wait *wait = &task->wait;
	bool is_real_time = wait->priority < FIRST_NORMAL_PRIORITY;
	struct worst_case *cases = self->cases[is_real_time];
	struct worst_case *place = place_for(self, is_real_time, task);
	uint64_t start = wait_start(interval), length = interval->end - start;

	if (place->task.pid == task->info.pid && length <= length_of(place))
		return;

	double weight = wait_importance(&task->info, wait->priority, length);

	if (weight <= place->weight || !is_wanted_task(section, task) ||
	    (!section->summary->options.task && is_recorders_thread(section->file, &task->info)))
		return;
	self->counts[is_real_time] += place == cases + self->counts[is_real_time];
	release_scene(place);
	*place = (struct worst_case){
		.task = task->info,
		.wait = *wait,
		.waker = task_identify(section->file, wait->waker.pid),
		.cpu = cpu,
		.start = start,
		.end = interval->end,
		.weight = weight,
		.is_after_preemption = follows_preemption(interval),
		.is_unfinished = interval->flags & INTERVAL_UNFINISHED,
	};
	if (wait->queued_on == cpu && !wait->arrived)
		place->interrupt_time = MIN(cpu->interrupt_time - wait->interrupt_time, length);
	self->thresholds[is_real_time] = (uint64_t)MIN(
		mildest_of(cases)->weight / (is_real_time ? REAL_TIME_FACTOR : 1), 0x1p63);
}

static always_inline void keep_run(const struct worst_waits *self, struct run_history *history,
				   const struct interval *run)
{
	history->runs[history->count++ & (self->history_size - 1)] =
		(struct task_run){ run->start, run->end, run->task->info };
}

static struct error *explain_cases(struct worst_waits *self);

/* For a CPU's first run, and whenever its ring has gone a quarter of the way round. */
static never_inline struct error *
tend_history(struct worst_waits *self, struct run_history *history, const struct interval *run)
{
	if (!history->runs)
		history->runs = calloc(self->history_size, sizeof(*history->runs));
	if (!history->runs)
		return error_nomem();
	/* The cases find this run as the CPU's current one, so it must not be in the ring yet. */
	if (run->stream->cpu->current == run->task)
		TRY(explain_cases(self));
	keep_run(self, history, run);
	return NULL;
}

static struct error *add_interval(struct interval_sink *sink, const struct interval *interval)
{
	struct worst_waits *self = SECTION_STATE(sink, struct worst_waits);

	if (interval->kind == INTERVAL_RUNNABLE) {
		bool is_real_time = interval->task->wait.priority < FIRST_NORMAL_PRIORITY;

		if (unlikely(interval->duration > self->thresholds[is_real_time]) &&
		    !(interval->flags & ~INTERVAL_UNFINISHED))
			keep_wait(self, interval);
	} else if (interval->duration) {
		struct run_history *history = &self->histories[interval->stream->cpu->number];

		if (unlikely(!(history->count & (self->history_size / 4 - 1))))
			return tend_history(self, history, interval);
		keep_run(self, history, interval);
	}
	return NULL;
}

/* The runs of a CPU that lie in a window, cut to it, newest first. */
struct run_cursor {
	const struct worst_waits *worst;
	const struct cpu_state *cpu;
	struct time_window window;
	uint64_t age; /* 0 is the run that is under way */
};

static bool next_run(struct run_cursor *cursor, struct task_run *run)
{
	const struct cpu_state *cpu = cursor->cpu;
	const struct run_history *history = &cursor->worst->histories[cpu->number];
	size_t size = cursor->worst->history_size;

	while (cursor->age <= MIN(history->count, size)) {
		uint64_t age = cursor->age++;

		if (age)
			*run = history->runs[(history->count - age) & (size - 1)];
		else if (cpu->current)
			*run = (struct task_run){ cpu->since.ts, cpu->switch_stream->last_ts,
						  cpu->current->info };
		else
			continue;
		if (run->to <= cursor->window.from)
			break;
		run->from = MAX(run->from, cursor->window.from);
		run->to = MIN(run->to, cursor->window.to);
		if (run->from < run->to)
			return true;
	}
	return false;
}

struct run_totals {
	struct map by_pid;
	struct arena arena;
};

static void run_totals_release(struct run_totals *totals)
{
	map_release(&totals->by_pid);
	arena_release(&totals->arena);
}

static struct error *add_up_runs(struct run_totals *totals, struct run_cursor cursor)
{
	for (struct task_run run; next_run(&cursor, &run);) {
		struct competitor *competitor = map_get(&totals->by_pid, (uint32_t)run.task.pid);

		if (!competitor) {
			competitor = arena_alloc(&totals->arena, sizeof(*competitor));
			if (!competitor)
				return error_nomem();
			competitor->task = run.task;
			TRY(map_put(&totals->by_pid, (uint32_t)run.task.pid, competitor));
		}
		competitor->time += run.to - run.from;
	}
	return NULL;
}

static void rank_competitor(struct worst_case *one, struct competitor competitor)
{
	one->unknown_time -= MIN(competitor.time, one->unknown_time);
	for (struct competitor *at = one->competitors;
	     at < one->competitors + one->competitor_count; at++)
		if (competitor.time > at->time ||
		    (competitor.time == at->time && competitor.task.pid < at->task.pid))
			SWAP(competitor, *at);
	if (one->competitor_count < MOST_COMPETITORS) {
		one->competitors[one->competitor_count++] = competitor;
		return;
	}
	one->other_competitors++;
	one->other_time += competitor.time;
}

/* A task that migrates waits behind the tasks of one CPU after another. This goes backwards. */
static struct error *add_up_each_cpu(const struct worst_waits *self, const struct worst_case *one,
				     struct run_totals *totals)
{
	const struct file_state *file = self->section.file;
	uint64_t until = one->end;

	for (uint64_t age = 1; one->wait.arrived && age <= self->migration_count; age++) {
		const struct migration *move =
			&self->migrations[(self->migration_count - age) & (self->history_size - 1)];

		if (age > self->history_size)
			return NULL;
		if (move->ts < one->start)
			break;
		if (move->pid != one->task.pid || move->ts > until)
			continue;

		const struct cpu_state *cpu = move->to == UNKNOWN_CPU ? NULL : file->cpus[move->to];

		if (until == one->end)
			cpu = one->cpu;
		if (cpu)
			TRY(add_up_runs(totals,
					(struct run_cursor){ self, cpu, { move->ts, until } }));
		until = move->ts;
	}
	return add_up_runs(totals, (struct run_cursor){ self,
							one->wait.queued_on ?: one->cpu,
							{ one->start, until } });
}

static struct error *find_competitors(const struct worst_waits *self, struct worst_case *one)
{
	__attribute__((cleanup(run_totals_release))) struct run_totals totals = { 0 };

	TRY(add_up_each_cpu(self, one, &totals));
	one->unknown_time = length_of(one);
	for (size_t i = 0; i < totals.by_pid.capacity; i++)
		if (totals.by_pid.slots[i].value)
			rank_competitor(one, *(struct competitor *)totals.by_pid.slots[i].value);
	return NULL;
}

static struct error *add_scene_row(const struct worst_waits *self, struct worst_case *one,
				   const struct cpu_state *cpu)
{
	if (!cpu || !self->histories[cpu->number].runs || one->scene_count == MOST_SCENE_CPUS)
		return NULL;
	for (size_t i = 0; i < one->scene_count; i++)
		if (one->scene[i].cpu == cpu->number)
			return NULL;

	struct run_cursor cursor = { self, cpu, one->scene_window };
	struct scene_row *row = &one->scene[one->scene_count++];
	uint64_t finest = (cursor.window.to - cursor.window.from) / SCENE_DETAIL;
	struct task_run run, *last = NULL;

	row->cpu = cpu->number;
	while (next_run(&cursor, &run)) {
		if (last && last->from == run.to && last->to - run.from < finest) {
			last->from = run.from;
			continue;
		}
		last = array_push(&row->runs);
		if (!last)
			return error_nomem();
		*last = run;
	}
	return NULL;
}

static struct error *draw_scene(const struct worst_waits *self, struct worst_case *one)
{
	uint64_t margin = length_of(one) / 5, start = one->start;

	one->scene_window = (struct time_window){ start - MIN(margin, start),
						  one->end + MIN(margin, UINT64_MAX - one->end) };
	TRY(add_scene_row(self, one, one->cpu));
	TRY(add_scene_row(self, one, one->wait.queued_on));
	TRY(add_scene_row(self, one, self->section.file->cpus[one->wait.waker.cpu]));
	for (uint32_t i = 0; i < self->section.file->cpu_count; i++)
		TRY(add_scene_row(self, one, self->section.file->cpus[i]));
	return NULL;
}

static struct error *explain_cases(struct worst_waits *self)
{
	for (int kind = 0; kind < 2; kind++) {
		for (size_t i = 0; i < self->counts[kind]; i++) {
			struct worst_case *one = &self->cases[kind][i];

			if (one->is_explained)
				continue;
			one->is_explained = true;
			TRY(find_competitors(self, one));
			if (self->section.summary->options.wants_pictures)
				TRY(draw_scene(self, one));
		}
	}
	return NULL;
}

static struct error *keep_migration(struct interval_sink *sink, const struct stream_state *stream,
				    const struct scan_event *event)
{
	struct worst_waits *self = SECTION_STATE(sink, struct worst_waits);
	int32_t pid = event_int(event, TASK_PID);
	const struct task *task = map_get(&stream->file->tasks_by_pid, (uint32_t)pid);

	if (!task || !task->wait.start.coverage || !task->wait.arrived)
		return NULL;
	if (!self->migrations)
		self->migrations = calloc(self->history_size, sizeof(*self->migrations));
	if (!self->migrations)
		return error_nomem();
	self->migrations[self->migration_count++ & (self->history_size - 1)] =
		(struct migration){ event->record.ts, pid, task->wait.moved_to };
	return self->migration_count & (self->history_size / 4 - 1) ? NULL : explain_cases(self);
}

static const char *context_of(const struct waker *waker)
{
	if (waker->flags & TRACE_FLAG_HARDIRQ)
		return waker->handler ? waker->handler->text : "interrupt";
	return waker->flags & TRACE_FLAG_SOFTIRQ ? "softirq" : "task";
}

static const char *report_command_for(struct summary *summary, const struct worst_case *one)
{
	auto_buf struct buf window = { 0 };

	put_window_options(summary,
			   (struct time_window){ MIN(one->wait.waker.ts, one->start), one->end },
			   &window);
	return window.failed ? NULL
			     : summary_text(summary, "%s%s", summary->options.report_command,
					    buf_string(&window));
}

static struct error *add_case_row(const struct worst_waits *self, const struct worst_case *one)
{
	const struct cpu_wait *wait = &one->wait;
	const char *command = report_command_for(self->section.summary, one);
	struct summary_row *row;

	TRY(add_row(&self->section, &worst_section, command ? one->task.name : NULL, &row));
	ROW_SET(row, COL_PID, id, one->task.pid);
	ROW_SET(row, COL_PRIORITY, id, wait->priority);
	ROW_SET(row, COL_CPU, id, one->cpu->number);
	ROW_SET(row, COL_MAX, amount, length_of(one));
	ROW_SET(row, COL_FROM, amount, one->start);
	ROW_SET(row, COL_TO, amount, one->end);
	ROW_SET(row, COL_AFTER, text, one->is_after_preemption ? "preemption" : "wakeup");
	if (!one->is_after_preemption) {
		ROW_SET(row, COL_WAKER, text, one->waker.name);
		ROW_SET(row, COL_WAKER_PID, id, one->waker.pid);
		ROW_SET(row, COL_WAKER_CPU, id, wait->waker.cpu);
		ROW_SET(row, COL_WOKEN_FROM, text, context_of(&wait->waker));
	}
	ROW_SET(row, COL_COMMAND, text, command);
	if (one->is_unfinished)
		ROW_SET(row, COL_UNFINISHED, amount, 1);
	if (wait->queued_on)
		ROW_SET(row, COL_QUEUED_ON, id, wait->queued_on->number);
	if (one->competitor_count) {
		ROW_SET(row, COL_BEHIND, text, one->competitors->task.name);
		ROW_SET(row, COL_BEHIND_PID, id, one->competitors->task.pid);
	}
	row->weight = one->weight;
	row->worst = one;
	return NULL;
}

static int heaviest_first(const void *first, const void *second)
{
	const struct worst_case *a = first, *b = second;

	return (a->weight < b->weight) - (a->weight > b->weight);
}

/* A task whose priority changes has a case of each kind, and only the weightier is shown. */
static bool is_outweighed(const struct worst_waits *self, int kind, const struct worst_case *one)
{
	const struct worst_case *others = self->cases[!kind];

	for (const struct worst_case *other = others; other < others + self->counts[!kind]; other++)
		if (other->task.pid == one->task.pid)
			return kind ? other->weight > one->weight : other->weight >= one->weight;
	return false;
}

static struct error *finish(struct section *section)
{
	struct worst_waits *self = container_of(section, struct worst_waits, section);

	TRY(explain_cases(self));
	for (int kind = 0; kind < 2; kind++) {
		struct worst_case *cases = self->cases[kind];
		size_t count = self->counts[kind], shown = 0;

		qsort(cases, count, sizeof(*cases), heaviest_first);
		for (size_t i = 0; i < count && shown < WORST_SHOWN; i++) {
			const struct task *task =
				map_get(&section->file->tasks_by_pid, (uint32_t)cases[i].task.pid);

			if ((task && task_is_partly_traced(section->file, task)) ||
			    is_outweighed(self, kind, &cases[i]))
				continue;
			cases[i].lacks_other_tasks = traces_only_some_tasks(section->file);
			TRY(add_case_row(self, &cases[i]));
			shown++;
		}
	}
	return NULL;
}

const struct summary_section worst_section = {
	"worst_waits",
	"Longest waits for a CPU",
	.sink = { KIND_BIT(INTERVAL_RUNNING) | KIND_BIT(INTERVAL_RUNNABLE), INTERVAL_ANY_FLAGS,
		  add_interval, .roles = ROLE_BIT(ROLE_MIGRATE), .event = keep_migration },
	.size = sizeof(struct worst_waits),
	.start = start,
	.finish = finish,
	.release = release,
	.diff = { .names_tasks = true },
	.sees_every_task = true,
	.explains = EXPLAIN_TASK,
};
