// SPDX-License-Identifier: MIT
/* Takes an explanation through its stages, which findings.h lists. */
#include <stdio.h>

#include "base/clock.h"
#include "base/words.h"
#include "output/explain/findings.h"

/* Some events tell of the subject after its end: osnoise's, and the stack of timerlat. */
#define READ_ON (100 * NSEC_PER_MSEC)
/* Of wrappers around wrappers, such as timeout(1). */
#define MOST_SLEEPERS 8
#define MAX_HISTORY_ENTRIES 100000000

static struct error *check_size(const struct history *history)
{
	if (likely(!history->is_given_up))
		return NULL;
	return error_new(
		ERR_LIMIT,
		"that time has over %d switches, wake-ups and interrupts; narrow it with --from and --to",
		MAX_HISTORY_ENTRIES);
}

static struct error *feed_history(void *context, const struct scan_event *event)
{
	struct explanation *e = context;
	const struct subject *subject = &e->subject;
	const struct stack_node *stack;

	if (event->stream->trace_index != subject->file)
		return NULL;
	TRY(check_size(e->history));
	if (likely(event->type->role != ROLE_KERNEL_STACK) || subject->type != SUBJECT_TIMERLAT ||
	    e->spike.stack || event->stream->cpu != subject->cpu ||
	    event->record.ts < subject->fired)
		return history_feed(e->history, event);
	/* timerlat takes the stack in its interrupt, and records it if the latency is over a limit.
	 */
	TRY(stack_of_event(e->history->stacks, event, &stack));
	for (const struct stack_node *frame = stack; frame && frame->name; frame = frame->parent)
		if (has_prefix(frame->name->text, "timerlat_irq"))
			e->spike.stack = stack;
	return history_feed(e->history, event);
}

struct error *start_history(struct explanation *e, struct time_window window, uint64_t read_until,
			    size_t limit)
{
	history_free(take_ptr(&e->history));
	pass_release(&e->pass);
	TRY(pass_start(&e->pass, e, (struct time_window){ 0, read_until }));
	TRY(history_create(&e->pass.analysis->files[e->subject.file], window, limit, &e->history));
	return !e->subject.type || is_about_task(e) ? history_follow_calls(e->history) : NULL;
}

static struct error *read_history(struct explanation *e, struct time_window window,
				  uint64_t read_until)
{
	TRY(start_history(e, window, read_until, MAX_HISTORY_ENTRIES));
	TRY(pass_run(&e->pass, NULL, feed_history, e));
	TRY(check_size(e->history));
	return history_finish(e->history);
}

static struct error *nothing_to_explain(const struct explanation *e)
{
	if (e->options.window.from || e->options.window.to != UINT64_MAX)
		return error_new(
			ERR_USAGE,
			"nothing between those times can be explained; 'flyrec report --first-event --last-event' shows the trace's own");
	for (size_t i = 0; i < e->trace_count; i++)
		if (e->traces[i]->file->recording.command_pid)
			return error_new(
				ERR_USAGE,
				"the trace has no event of the recorded command, and no span or Python call; choose with --task, or record with -e sched as well");
	return error_new(
		ERR_USAGE,
		"the trace has no recorded command, trigger, latency or wait for a CPU; choose with --span or --task, or record with 'flyrec record COMMAND'");
}

/* Each file is a machine of its own, so the first that has the task is taken. */
static struct error *find_task(struct explanation *e)
{
	for (size_t file = 0; !e->thread && file < e->trace_count; file++) {
		e->subject = (struct subject){ .file = file };
		if (file || !e->history || e->history->is_given_up)
			TRY(read_history(e, e->options.window, UINT64_MAX));
		TRY(e->options.task ? choose_task(e) : choose_command(e));
		if (!e->thread && !e->options.task)
			choose_longest_wait(e);
		if (!e->thread && !e->options.task)
			TRY(choose_commands_program(e));
	}
	if (e->thread)
		return NULL;
	if (e->options.task)
		return no_such_task(e);
	if (e->slowest_span) {
		e->options.span = take_ptr(&e->slowest_span);
		e->subject = (struct subject){ 0 };
		return find_slowest_interval(e);
	}
	return nothing_to_explain(e);
}

/* For a subject that is no thread of the history. */
static struct error *make_up_thread(struct explanation *e, const char *name)
{
	struct thread *thread = arena_alloc(&e->arena, sizeof(*thread));

	if (!thread)
		return error_nomem();
	thread->info = (struct task_snapshot){ e->subject.pid, UNKNOWN_PRIORITY };
	thread->name = arena_string(&e->arena, name, strlen(name));
	e->thread = thread;
	return thread->name ? NULL : error_nomem();
}

static struct error *find_subjects_thread(struct explanation *e)
{
	const struct subject *subject = &e->subject;
	const struct history *history = e->history;
	char name[32];

	e->thread =
		subject->pid ? history_thread_at(history, subject->pid, subject->window.to) : NULL;
	if (e->thread)
		return NULL;
	if (subject->pid)
		return make_up_thread(e, task_identify(history->file, subject->pid).name);
	snprintf(name, sizeof(name), "timerlat/%u", subject->cpu);
	return make_up_thread(e, subject->type == SUBJECT_TIMERLAT ? name : subject->name ?: "<idle>");
}

/* A latency cannot begin before the sleep that it ends, so such a figure is in nanoseconds. */
static void fit_cyclictest(struct explanation *e)
{
	struct time_window *window = &e->subject.window;
	const struct state_change *state = state_before(e->thread, window->to);

	while (state && state > e->thread->states.items && state->state != STATE_SLEEPING)
		state--;
	if (state && state->state == STATE_SLEEPING &&
	    window->to - state->start < window_length(*window) / 2)
		window->from = window->to - MIN(e->subject.figure, window_length(*window));
}

static void describe_spike(struct explanation *e)
{
	const struct subject *subject = &e->subject;
	const struct history *history = e->history;

	if (subject->type == SUBJECT_CYCLICTEST)
		fit_cyclictest(e);
	if (subject->type == SUBJECT_TIMERLAT || subject->type == SUBJECT_CYCLICTEST)
		e->spike.type = SPIKE_TIMER;
	else if (subject->type == SUBJECT_OSNOISE)
		e->spike.type = SPIKE_NOISE;
	e->spike.cpu = subject->cpu;
	e->spike.fired = subject->fired;
	if (subject->fired)
		e->spike.interrupted =
			subject->interrupted_pid
				? history_thread_at(history, subject->interrupted_pid,
						    subject->fired)
				: history->threads.items[IDLE_THREAD];
}

/* An interrupt or a request is its own cause, and nothing is known of a period's worst noise. */
static struct error *make_path_of_one_step(struct explanation *e, enum step_kind kind)
{
	struct interned_name *name = arena_alloc(&e->arena, sizeof(*name));
	struct state_detail *detail = arena_alloc(&e->arena, sizeof(*detail));
	struct path_step step = { { &e->path.root, .kind = kind },
				  .cpu = (int32_t)e->subject.cpu,
				  .thread = e->thread,
				  .priority = UNKNOWN_PRIORITY };

	if (!name || !detail)
		return error_nomem();
	*name = (struct interned_name){ .text = e->subject.name, .len = strlen(e->subject.name) };
	detail->request = name;
	step.key.handler = kind == STEP_INTERRUPT ? name : NULL;
	step.key.detail = kind == STEP_BLOCKED ? detail : NULL;
	path_start(&e->path, e->thread, e->subject.window);
	TRY(path_add(&e->path, &step, e->subject.window));
	TRY(path_finish(&e->path));
	return find_cause(e);
}

static struct error *follow_threads(struct explanation *e)
{
	bool has_passed = true;

	for (int i = 0; has_passed; i++) {
		if (is_about_task(e))
			settle_task_window(e);
		path_release(&e->path);
		e->path = (struct path){ .keeps_runs = history_has(e->history, ROLE_SAMPLE) };
		TRY(path_find(e->history, e->thread, e->subject.window, &e->spike, &e->path));
		TRY(find_cause(e));
		has_passed = false;
		if (i < MOST_SLEEPERS)
			TRY(pass_over_sleeper(e, &has_passed));
	}
	add_up_states(e->thread, e->subject.window, e->states);
	TRY(find_hot_functions(e));
	if (is_about_task(e))
		TRY(find_open_calls(e));
	return e->subject.type == SUBJECT_INTERVAL || is_about_task(e) ? find_inner_calls(e) : NULL;
}

static struct error *find_path(struct explanation *e)
{
	const struct subject *subject = &e->subject;

	if (subject->type == SUBJECT_PERIOD)
		return make_path_of_one_step(e, STEP_STALLED);
	if (subject->type == SUBJECT_INTERVAL && subject->kind == INTERVAL_BLOCK_IO)
		return make_path_of_one_step(e, STEP_BLOCKED);
	if (subject->type == SUBJECT_INTERVAL && !subject->pid &&
	    (subject->kind == INTERVAL_IRQ || subject->kind == INTERVAL_SOFTIRQ))
		return make_path_of_one_step(e, STEP_INTERRUPT);
	return follow_threads(e);
}

static struct error *explain_events(struct explanation *e)
{
	struct subject *subject = &e->subject;

	if (e->options.span)
		TRY(find_slowest_interval(e));
	else if (!e->options.task)
		TRY(find_default_subject(e));
	if (!subject->type)
		TRY(find_task(e));
	if (e->thread)
		return find_path(e);

	uint64_t end = subject->window.to;
	/* A sleep that the window cuts is explained by a wake-up that may come much later. */
	bool needs_rest = subject->is_cut || subject->is_unfinished || end > UINT64_MAX - READ_ON;

	TRY(read_history(e, subject->window, needs_rest ? UINT64_MAX : end + READ_ON));
	TRY(find_subjects_thread(e));
	if (subject->type == SUBJECT_TASK && e->thread->is_seen)
		subject->window = e->thread->life;
	/* A span that never ended lasts no longer than its thread. */
	if (subject->is_unfinished && e->thread->states.count)
		subject->window.to =
			MAX(subject->window.from, MIN(subject->window.to, e->thread->life.to));
	describe_spike(e);
	return find_path(e);
}

static bool is_about_latency_text(struct explanation *e)
{
	for (size_t i = 0; i < e->trace_count; i++) {
		const struct trace_file *file = e->traces[i]->file;
		bool is_chosen = e->options.span || e->options.task || e->options.window.from ||
				 e->options.window.to != UINT64_MAX;

		e->subject.file = i;
		if (file->latency.offset && !is_chosen)
			return true;
	}
	e->subject.file = 0;
	return false;
}

static struct error *explain(struct explanation *e, bool stops_at_interrupt)
{
	if (is_about_latency_text(e)) {
		TRY(read_latency_text(e));
	} else {
		TRY(find_command_life(e, stops_at_interrupt));
		TRY(explain_events(e));
	}
	TRY(find_span_values(e));
	return add_explanation_notes(e);
}

static void explanation_release(struct explanation *e)
{
	path_release(&e->path);
	history_free(e->history);
	pass_release(&e->pass);
	stack_tree_release(&e->text_stacks);
	for (enum profile_scope scope = 0; scope < PROFILE_SCOPE_COUNT; scope++)
		profile_release(&e->profiles[scope]);
	free(e->parts.items);
	free(e->members.items);
	free(e->inner_calls.items);
	free(e->awaited.items);
	free(e->open_calls.items);
	free((void *)e->notes.items);
	arena_release(&e->arena);
}

struct error *explanation_make(struct trace *const *traces, size_t count,
			       const struct explain_options *options, struct explanation **out)
{
	const struct explanation blank = { *options, traces, count };
	scoped(explanation) struct explanation *e = malloc(sizeof(*e));

	if (!e)
		return error_nomem();
	*e = blank;

	struct error *err = explain(e, true);

	/* What was asked for may have begun only after the interrupt. */
	if (err && error_kind(err) == ERR_USAGE && e->command.is_interrupted) {
		error_free(err);
		explanation_release(e);
		*e = blank;
		err = explain(e, false);
	}
	TRY(err);
	*out = take_ptr(&e);
	return NULL;
}

void explanation_free(struct explanation *e)
{
	if (e)
		explanation_release(e);
	free(e);
}
