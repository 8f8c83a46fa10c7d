// SPDX-License-Identifier: MIT
/*
 * Picks the thread to explain. A process or a command is explained by its first thread, whose
 * critical path leads to the others that it waits for. But the path may end at one that only sleeps
 * on a timer while its children work, as timeout(1) does. The most delayed of those is then
 * explained.
 */
#include "analysis/task-option.h"
#include "base/nearest.h"
#include "output/explain/findings.h"
#include "output/summary/importance.h"

/* A thread that was busy for less than this part of another's sleep is no reason for that sleep. */
#define LEAST_ACTIVITY 50
/* When threads are compared, a delay weighs so many times more than time on a CPU. */
#define DELAY_WEIGHT 100

#define for_each_thread(thread, history)                                                     \
	for (struct thread **at_ = (history)->threads.items + FIRST_THREAD, *(thread);       \
	     at_ < (history)->threads.items + (history)->threads.count && ((thread) = *at_); \
	     at_++)                                                                          \
		if ((thread)->is_seen)

/* 0 for a name. A number that is no pid may still be a task's name. */
static int32_t pid_of(const char *text)
{
	int32_t pid;

	error_free(task_option_pid(text, &pid));
	return pid;
}

bool names_task(const char *text, const struct task_snapshot *task, int32_t tgid)
{
	int32_t pid = pid_of(text);

	return task_option_fits_name(text, task->name) ||
	       (pid && (task->pid == pid || tgid == pid));
}

static struct thread_times times_of(const struct thread *thread, struct time_window window)
{
	struct thread_times times = { thread };

	window = (struct time_window){ MAX(window.from, thread->life.from),
				       MIN(window.to, thread->life.to) };
	add_up_states(thread, window, times.states);
	return times;
}

static double weight_of(const struct thread_times *times)
{
	const uint64_t *states = times->states;

	return DELAY_WEIGHT * (double)(states[STATE_RUNNABLE] + states[STATE_BLOCKED]) +
	       (double)states[STATE_RUNNING];
}

/* Sets @is_member, by index, for the threads of @first's process, or of all that it has started. */
static size_t find_members(const struct history *history, const struct thread *first,
			   bool has_programs, bool *is_member)
{
	bool leads = !first->tgid || first->tgid == first->info.pid;
	size_t count = 0;

	/* A parent comes before its child. */
	for (size_t i = FIRST_THREAD; i < history->threads.count; i++) {
		const struct thread *thread = history->threads.items[i];
		bool is_child = thread->parent && is_member[thread->parent->index];

		if (thread == first || (is_child && has_programs))
			is_member[i] = true;
		else if (thread->tgid)
			is_member[i] = leads && thread->tgid == first->info.pid;
		else
			is_member[i] = leads && is_child && !thread->has_run_a_program;
		count += is_member[i] && thread->is_seen;
	}
	return count;
}

static int most_delayed_first(const void *a, const void *b)
{
	const struct thread_times *one = a, *other = b;

	if (weight_of(one) != weight_of(other))
		return weight_of(one) < weight_of(other) ? 1 : -1;
	return one->thread->index < other->thread->index ? -1 : 1;
}

/* Whether @thread spent most of its life in one sleep, *@out, that no other thread ended. */
static bool only_sleeps(const struct history *history, const struct thread *thread,
			struct time_window *out)
{
	const struct state_change *middle =
		state_before(thread, thread->life.from + window_length(thread->life) / 2 + 1);

	if (!middle || middle->state != STATE_SLEEPING ||
	    history->details.items[middle->detail]->source == WAKE_TASK)
		return false;
	*out = (struct time_window){ MAX(middle->start, thread->life.from),
				     MIN(middle[1].start, thread->life.to) };
	return window_length(*out) >= window_length(thread->life) / 2;
}

/* The member that was delayed most in @sleep of @sleeper, or the one that started it. Or NULL. */
static const struct thread *find_worker(const struct history *history, const bool *is_member,
					const struct thread *sleeper, struct time_window sleep)
{
	struct thread_times best = { 0 };

	for_each_thread(thread, history) {
		if (!is_member[thread->index] || thread->index <= sleeper->index)
			continue;

		struct thread_times times = times_of(thread, sleep);
		uint64_t active = times.states[STATE_RUNNING] + times.states[STATE_RUNNABLE] +
				  times.states[STATE_BLOCKED];

		if (active > window_length(sleep) / LEAST_ACTIVITY &&
		    weight_of(&times) > weight_of(&best))
			best = times;
	}

	const struct thread *worker = best.thread;

	while (worker && worker->parent && worker->parent->index > sleeper->index &&
	       is_member[worker->parent->index] && worker->parent->is_seen)
		worker = worker->parent;
	return worker;
}

struct error *pass_over_sleeper(struct explanation *e, bool *has_passed)
{
	const struct history *history = e->history;
	const struct thread *sleeper = e->cause.largest->thread, *worker;
	bool has_programs = e->subject.type == SUBJECT_COMMAND;
	struct time_window sleep;

	*has_passed = false;
	if (!e->is_member || !e->is_member[sleeper->index] ||
	    e->cause.largest->key.kind != STEP_SLEEPING || !only_sleeps(history, sleeper, &sleep))
		return NULL;

	auto_free bool *is_its_own = calloc(history->threads.count, sizeof(*is_its_own));

	if (!is_its_own)
		return error_nomem();
	find_members(history, sleeper, has_programs, is_its_own);
	worker = find_worker(history, is_its_own, sleeper, sleep);
	if (!worker)
		return NULL;
	e->passed_over = sleeper;
	e->thread = worker;
	e->subject.window = worker->life;
	*has_passed = true;
	return NULL;
}

static struct error *choose_group(struct explanation *e, const struct thread *first)
{
	const struct history *history = e->history;
	bool *is_member = arena_alloc(&e->arena, history->threads.count * sizeof(*is_member));

	if (!is_member)
		return error_nomem();
	e->member_count =
		find_members(history, first, e->subject.type == SUBJECT_COMMAND, is_member);
	e->is_member = is_member;
	e->thread = first;
	e->subject.window = e->thread->life;
	if (e->member_count < 2 || !history->file->switches)
		return NULL;
	for_each_thread(thread, history)
		if (is_member[thread->index])
			TRY(array_append(&e->members, times_of(thread, history->window)));
	qsort(e->members.items, e->members.count, sizeof(*e->members.items), most_delayed_first);
	e->members.count = MIN(e->members.count, MOST_THREADS_SHOWN);
	return NULL;
}

/* Threads and forked processes take their parent's name, so a name stands for the first of them. */
static const struct thread *first_of_name(const struct history *history,
					  const struct thread *thread)
{
	const struct thread *leader =
		thread->tgid ? history_thread_at(history, thread->tgid, thread->life.from) : NULL;

	if (leader && leader->name == thread->name)
		thread = leader;
	while (thread->parent && thread->parent->name == thread->name && thread->parent->is_seen &&
	       !thread->has_run_a_program)
		thread = thread->parent;
	return thread;
}

struct error *choose_task(struct explanation *e)
{
	const struct history *history = e->history;
	const char *text = e->options.task;
	struct thread_times best = { 0 };
	int best_match = 0;
	size_t count = 0;
	int32_t pid = pid_of(text);

	for_each_thread(thread, history) {
		int match = pid && thread->info.pid == pid ? 3
			    : pid && thread->tgid == pid
				    ? 2
				    : task_option_fits_name(text, thread->name);

		if (!match || match < best_match)
			continue;

		struct thread_times times = times_of(thread, history->window);

		count = match > best_match ? 1 : count + 1;
		if (match > best_match || weight_of(&times) > weight_of(&best))
			best = times;
		best_match = match;
	}
	if (!best.thread)
		return NULL;
	e->subject.type = SUBJECT_TASK;
	TRY(choose_group(e, best_match == 1 ? first_of_name(history, best.thread) : best.thread));
	e->namesakes = count - MIN(count, MAX(e->member_count, 1));
	return NULL;
}

/* A file that does not name its command still shows a child of the recorder's change its name. */
static const struct thread *find_command(const struct history *history)
{
	int32_t pid = history->file->trace->file->recording.command_pid;

	if (pid)
		return history_thread_at(history, pid, 0);
	for_each_thread(thread, history)
		if (thread->has_recorders_origin && !thread->is_recorder && thread->states.count)
			return thread;
	return NULL;
}

struct error *choose_command(struct explanation *e)
{
	const struct thread *command = find_command(e->history);

	if (!command)
		return NULL;
	e->subject.type = SUBJECT_COMMAND;
	return choose_group(e, command);
}

/* A process that hangs keeps its command from ending, unless that has left it behind. */
static bool is_better_program(const struct explanation *e, const struct thread *one,
			      const struct thread *other)
{
	if (one->outlasts_trace != other->outlasts_trace &&
	    (!e->command.file || e->command.is_unfinished))
		return one->outlasts_trace;
	return window_length(one->life) > window_length(other->life);
}

struct error *choose_commands_program(struct explanation *e)
{
	const struct history *history = e->history;
	const struct thread *best = NULL;

	if (!history->file->trace->file->recording.command_pid)
		return NULL;
	for_each_thread(thread, history)
		if (thread->has_calls && (!best || is_better_program(e, thread, best)))
			best = thread;
	if (!best)
		return NULL;
	e->subject.type = SUBJECT_TASK;
	e->stands_for_command = true;
	return choose_group(e, history_thread_at(history, best->tgid, best->life.from) ?: best);
}

/* The end of the wait that starts with @first, which may go on over several CPUs. */
static const struct state_change *end_of_wait(const struct state_change *first)
{
	while (first->state == STATE_RUNNABLE)
		first++;
	return first;
}

void choose_longest_wait(struct explanation *e)
{
	const struct history *history = e->history;
	double most = 0;

	for_each_thread(thread, history) {
		const struct state_change *state = thread->states.items;

		for (; !thread->is_recorder &&
		       state + 1 < thread->states.items + thread->states.count;
		     state = MAX(end_of_wait(state), state + 1)) {
			struct time_window wait = { MAX(state->start, history->window.from),
						    MIN(end_of_wait(state)->start,
							history->window.to) };

			if (wait.from >= wait.to ||
			    (double)window_length(wait) * REAL_TIME_FACTOR <= most)
				continue;

			double weight = wait_importance(&thread->info, state->priority,
							window_length(wait));

			if (weight <= most)
				continue;
			most = weight;
			e->thread = thread;
			e->subject.type = SUBJECT_WAIT;
			e->subject.window = wait;
			e->subject.is_unfinished = end_of_wait(state)->start > wait.to ||
						   end_of_wait(state)->state != STATE_RUNNING;
		}
	}
}

struct error *no_such_task(const struct explanation *e)
{
	const struct explain_options *options = &e->options;
	bool is_narrowed = options->window.from || options->window.to != UINT64_MAX;
	struct nearest nearest = { options->task };
	struct error *err = error_new(ERR_USAGE, "the trace has no task '%s'%s", options->task,
				      is_narrowed ? " between those times" : "");

	for_each_thread(thread, e->history)
		if (thread->name == thread->info.name)
			nearest_offer(&nearest, thread->name);
	if (nearest.count)
		return nearest_advise(&nearest, err);
	return error_advise(err, "'flyrec summary --rows all' lists those that it has");
}
