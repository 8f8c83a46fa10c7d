// SPDX-License-Identifier: MIT
/* A history's sink, and its threads, which outlast the analysis's tasks. */
#include "analysis/history/builder.h"

#define KINDS                                                                \
	(STATE_KINDS | KIND_BIT(INTERVAL_IRQ) | KIND_BIT(INTERVAL_SOFTIRQ) | \
	 KIND_BIT(INTERVAL_SYSCALL) | KIND_BIT(INTERVAL_BLOCK_IO) | KIND_BIT(INTERVAL_GAP))
#define ROLES                                                                                \
	(ROLE_BIT(ROLE_SWITCH) | ROLE_BIT(ROLE_OWN_SWITCH) | ROLE_BIT(ROLE_WAKING) |         \
	 ROLE_BIT(ROLE_WAKEUP) | ROLE_BIT(ROLE_WAKEUP_NEW) | ROLE_BIT(ROLE_MIGRATE) |        \
	 ROLE_BIT(ROLE_PRIORITY) | ROLE_BIT(ROLE_SIGNAL) | ROLE_BIT(ROLE_FORK) |             \
	 ROLE_BIT(ROLE_EXEC) | ROLE_BIT(ROLE_BLOCK_COMPLETE) | ROLE_BIT(ROLE_TIMER_START) |  \
	 ROLE_BIT(ROLE_TIMER_ENTRY) | ROLE_BIT(ROLE_TIMER_EXIT) | ROLE_BIT(ROLE_IRQ_NOISE) | \
	 ROLE_BIT(ROLE_NMI_NOISE) | ROLE_BIT(ROLE_SOFTIRQ_NOISE) | ROLE_BIT(ROLE_THREAD_NOISE))

static struct history_builder *builder_of(struct history *history)
{
	return container_of(history, struct history_builder, history);
}

void history_give_up(struct history *history)
{
	history->is_given_up = true;
	history->window = (struct time_window){ 0 };
}

static struct error *make_thread(struct history_builder *builder, struct task_snapshot info,
				 struct thread **out)
{
	*out = arena_alloc(&builder->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	(*out)->info = info;
	(*out)->index = builder->history.threads.count;
	count_entry(builder);
	return array_append(&builder->history.threads, *out);
}

struct error *thread_of(struct history_builder *builder, struct task *task, struct thread **out)
{
	struct task_notes *notes = notes_of(builder, task);

	if (unlikely(!notes->thread) && task->info.pid)
		TRY(make_thread(builder, task->info, &notes->thread));
	else if (unlikely(!notes->thread))
		notes->thread = builder->history.threads.items[IDLE_THREAD];
	*out = notes->thread;
	return NULL;
}

struct error *thread_of_pid(struct history_builder *builder, const struct stream_state *stream,
			    int32_t pid, struct thread **out)
{
	struct task *task;

	TRY(task_of(stream, pid, &task));
	return thread_of(builder, task, out);
}

/* The analysis is about to forget @task, or has ended. */
static struct error *close_thread(struct interval_sink *sink, struct task *task)
{
	struct history_builder *builder = container_of(sink, struct history_builder, sink);
	struct task_notes *notes = notes_of(builder, task);
	struct thread *thread = notes->thread;

	free(take_ptr(&notes->moves.items));
	if (!thread || !task->info.pid)
		return NULL;
	thread->tgid = task_tgid(builder->history.file, task);
	thread->is_recorder = has_recorders_name(&task->info);
	thread->is_partly_traced = task_is_partly_traced(builder->history.file, task);
	if (thread->is_partly_traced)
		thread->states.count = 0;
	return NULL;
}

/* A recorder's child has the recorder's name until it runs the command. */
static struct error *note_first_name(struct history_builder *builder, struct task *task)
{
	struct thread *thread;

	if (likely(task->runs > 1))
		return NULL;
	TRY(thread_of(builder, task, &thread));
	thread->has_recorders_origin |= has_recorders_name(&task->info);
	return NULL;
}

static struct error *begin_run(struct interval_sink *sink, const struct interval *interval)
{
	struct history_builder *builder = container_of(sink, struct history_builder, sink);
	struct task *task = interval->task;

	if (interval->kind != INTERVAL_RUNNING || !task->info.pid)
		return NULL;

	struct task_notes *notes = notes_of(builder, task);

	notes->best_priority = task->info.priority;
	notes->moves.count = 0;
	notes->is_new = false;
	return note_first_name(builder, task);
}

static struct error *add_interval(struct interval_sink *sink, const struct interval *interval)
{
	struct history_builder *builder = container_of(sink, struct history_builder, sink);

	switch (interval->kind) {
	case INTERVAL_RUNNING:
		return add_running(builder, interval);
	case INTERVAL_RUNNABLE:
		return add_wait(builder, interval);
	case INTERVAL_SLEEPING:
	case INTERVAL_BLOCKED:
		return add_sleep(builder, interval);
	case INTERVAL_IRQ:
	case INTERVAL_SOFTIRQ:
		return add_handler(builder, interval);
	case INTERVAL_BLOCK_IO:
		note_request(builder, interval);
		return NULL;
	case INTERVAL_GAP:
		builder->history.has_gaps |=
			overlaps_window(&builder->history, interval->start, interval->end);
		return NULL;
	default:
		/* System calls are asked for only so that each task has its open one. */
		return NULL;
	}
}

static struct error *note_switch(struct history_builder *builder, const struct stream_state *stream,
				 const struct scan_event *event)
{
	struct task *prev;
	bool is_own = event->type->role == ROLE_OWN_SWITCH;

	TRY(task_of(stream, is_own ? event->pid : event_int(event, SWITCH_PREV_PID), &prev));
	notes_of(builder, prev)->left_priority = prev->info.priority;
	notes_of(builder, prev)->left_cpu = stream->cpu->number;
	leave_context(&builder->cpus[stream->cpu->number]);
	builder->cpus[stream->cpu->number].last_device_interrupt = 0;
	TRY(note_first_name(builder, prev));
	return is_own ? NULL : add_partial_run(builder, stream, event);
}

static struct error *note_fork(struct history_builder *builder, const struct stream_state *stream,
			       const struct scan_event *event, int child_field)
{
	struct thread *parent, *child;
	struct task *task, *parent_task;

	TRY(task_of(stream, event_int(event, child_field), &task));
	if (!task->info.pid || task->info.pid == event->pid || notes_of(builder, task)->is_new)
		return NULL;
	TRY(task_of(stream, event->pid, &parent_task));
	TRY(thread_of(builder, parent_task, &parent));
	TRY(thread_of(builder, task, &child));
	/* A parent is older than its child, so that no damaged file can make a cycle. */
	if (parent->index >= child->index || child->states.count)
		return NULL;
	notes_of(builder, task)->is_new = true;
	child->parent = parent;
	child->has_recorders_origin = has_recorders_name(&parent_task->info);
	return add_birth(builder, child, stream->last_ts);
}

static struct error *note_exec(struct history_builder *builder, const struct stream_state *stream,
			       const struct scan_event *event)
{
	struct thread *thread;

	TRY(thread_of_pid(builder, stream, event->pid, &thread));
	thread->has_run_a_program = true;
	return NULL;
}

static void note_priority(struct history_builder *builder, const struct scan_event *event)
{
	struct task *task =
		map_get(&builder->history.file->tasks_by_pid, (uint32_t)event_int(event, TASK_PID));
	struct task_notes *notes = task ? notes_of(builder, task) : NULL;

	if (notes)
		notes->best_priority =
			MIN(notes->best_priority, (int16_t)event_int(event, TASK_PRIO));
}

static struct error *add_event(struct interval_sink *sink, const struct stream_state *stream,
			       const struct scan_event *event)
{
	struct history_builder *builder = container_of(sink, struct history_builder, sink);

	switch (event->type->role) {
	case ROLE_SWITCH:
	case ROLE_OWN_SWITCH:
		return note_switch(builder, stream, event);
	case ROLE_WAKEUP_NEW:
		TRY(note_fork(builder, stream, event, WAKEUP_PID));
		return note_wakeup(builder, stream, event);
	case ROLE_WAKING:
	case ROLE_WAKEUP:
		return note_wakeup(builder, stream, event);
	case ROLE_MIGRATE:
		return note_migration(builder, event);
	case ROLE_PRIORITY:
		note_priority(builder, event);
		return NULL;
	case ROLE_SIGNAL:
		return note_signal(builder, event);
	case ROLE_FORK:
		return note_fork(builder, stream, event, TASK_PID);
	case ROLE_EXEC:
		return note_exec(builder, stream, event);
	case ROLE_BLOCK_COMPLETE:
		note_completion(&builder->cpus[stream->cpu->number], event);
		return NULL;
	case ROLE_TIMER_START:
	case ROLE_TIMER_ENTRY:
	case ROLE_TIMER_EXIT:
		return note_timer(builder, stream, event);
	default:
		return add_noise(builder, stream, event);
	}
}

struct error *history_create(struct file_state *file, struct time_window window, size_t limit,
			     struct history **out)
{
	struct history_builder *builder = calloc(1, sizeof(*builder));
	scoped(history) struct history *history = builder ? &builder->history : NULL;
	struct thread *thread;
	uint32_t none;

	if (!builder)
		return error_nomem();
	*history = (struct history){ file, window };
	builder->room = limit;
	if (file->cpu_count > MAX_CPUS)
		return error_new(ERR_LIMIT, "%s has over %d CPUs", file->trace->file->path,
				 MAX_CPUS);
	history->cpus = calloc(file->cpu_count + 1, sizeof(*history->cpus));
	builder->cpus = calloc(file->cpu_count + 1, sizeof(*builder->cpus));
	if (!history->cpus || !builder->cpus)
		return error_nomem();
	TRY(make_thread(builder, (struct task_snapshot){ .name = "" }, &thread));
	TRY(make_thread(builder, (struct task_snapshot){ 0, NORMAL_PRIORITY, "<idle>" }, &thread));
	TRY(intern_detail(builder, &(struct state_detail){ 0 }, &none));
	builder->sink = (struct interval_sink){
		KINDS,
		INTERVAL_NO_BEGIN | INTERVAL_NO_END | INTERVAL_UNFINISHED,
		add_interval,
		begin_run,
		ROLES,
		add_event,
		.task_data_size = sizeof(struct task_notes),
		.task_gone = close_thread,
	};
	TRY(event_stacks_create(file, &history->stacks));
	TRY(analysis_add_sink(file, &builder->sink));
	*out = take_ptr(&history);
	return NULL;
}

static struct error *note_call(struct interval_sink *sink, const struct interval *call)
{
	struct history_builder *builder = container_of(sink, struct history_builder, call_sink);
	struct thread *thread;

	if (!overlaps_window(&builder->history, call->start, call->end))
		return NULL;
	TRY(thread_of(builder, call->task, &thread));
	thread->has_calls = true;
	if (likely(!is_open_call(call)))
		return NULL;
	thread->has_open_calls = true;
	/* A buffer has no end yet when a process ends within the trace. */
	thread->outlasts_trace |= call->stream->buffer->end_ts && !call->task->ended;
	/* A thread that hangs has no events to show that it lives. */
	if (!builder->history.file->switches)
		see_thread(thread, call->start, call->end);
	return NULL;
}

struct error *history_follow_calls(struct history *history)
{
	struct interval_sink *sink = &builder_of(history)->call_sink;

	*sink = (struct interval_sink){ KIND_BIT(INTERVAL_SPAN) | KIND_BIT(INTERVAL_PYTHON),
					INTERVAL_UNFINISHED, note_call };
	return analysis_add_sink(history->file, sink);
}

/* The analysis must still be there. */
void history_free(struct history *history)
{
	if (!history)
		return;

	struct history_builder *builder = builder_of(history);

	if (builder->sink.task_data_offset)
		array_for_each(task, &history->file->tasks)
			free(notes_of(builder, *task)->moves.items);
	array_for_each(thread, &history->threads)
		free((*thread)->states.items);
	for (uint32_t i = 0; history->cpus && i < history->file->cpu_count; i++) {
		free(history->cpus[i].runs.items);
		free(history->cpus[i].interrupts.items);
		free(history->cpus[i].softirqs.items);
		free(history->cpus[i].irqs_off.items);
		free(history->cpus[i].no_switch_due.items);
	}
	free(history->signals.items);
	free(history->quota_renewals.items);
	event_stacks_free(history->stacks);
	strmap_release(&builder->details);
	strmap_release(&builder->names);
	arena_release(&builder->arena);
	free((void *)history->threads.items);
	free((void *)history->details.items);
	free(history->cpus);
	free(builder->cpus);
	free(builder->timers);
	free(builder);
}

/* Where there are no switches, only a thread's own events show when it lived. */
static struct error *see_task(struct history_builder *builder, uint64_t ts)
{
	struct history *history = &builder->history;
	struct thread *thread;
	struct task *task;

	if (ts < history->window.from || ts > history->window.to)
		return NULL;
	TRY(task_of_event(history->file->analysis->latest, &task));
	TRY(thread_of(builder, task, &thread));
	see_thread(thread, ts, ts);
	return NULL;
}

struct error *history_feed(struct history *history, const struct scan_event *event)
{
	history->roles |= ROLE_BIT(event->type->role);
	if (unlikely(!history->file->switches))
		TRY(see_task(builder_of(history), event->record.ts));
	return note_flags(builder_of(history), event);
}

static struct error *intern_name(struct history_builder *builder, struct thread *thread)
{
	char *text = thread->info.name;

	thread->name = strmap_get(&builder->names, text, strlen(text));
	if (thread->name)
		return NULL;
	thread->name = text;
	return strmap_add(&builder->names, text, strlen(text), text);
}

struct error *history_finish(struct history *history)
{
	struct history_builder *builder = builder_of(history);

	array_for_each(task, &history->file->tasks)
		TRY(close_thread(&builder->sink, *task));
	array_for_each(slot, &history->threads) {
		struct thread *thread = *slot;

		thread->life.from = MAX(thread->life.from, history->window.from);
		thread->life.to = MIN(thread->life.to, history->window.to);
		TRY(intern_name(builder, thread));
	}
	return NULL;
}

static uint64_t distance_to(const struct thread *thread, uint64_t ts)
{
	return ts < thread->life.from ? thread->life.from - ts : ts - MIN(ts, thread->life.to);
}

const struct thread *history_thread_at(const struct history *history, int32_t pid, uint64_t ts)
{
	const struct thread *best = NULL;

	for (size_t i = FIRST_THREAD; i < history->threads.count; i++) {
		const struct thread *thread = history->threads.items[i];

		if (thread->info.pid == pid && thread->is_seen &&
		    (!best || distance_to(thread, ts) < distance_to(best, ts)))
			best = thread;
	}
	return best;
}
