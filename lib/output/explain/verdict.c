// SPDX-License-Identifier: MIT
/* The sentences about the whole: the cause, what is explained, and the command that shows it. */
#include "output/explain/prose.h"

/* Of a longer chain of waits, the sentence names the first and the last. */
#define LONGEST_CHAIN 4
#define MOST_NEXT_PARTS 3
#define MOST_OPEN_NAMED 3
#define IN_FUNCTIONS ", most of all in "

static const struct path_step *ancestor_at(const struct path_step *step, uint32_t depth)
{
	while (step->depth > depth)
		step = step->key.parent;
	return step;
}

/* "waited on a futex for holder, which was preempted for 150 ms by hog" */
static void put_chain(const struct explanation *e, struct path_part part, const char *ending,
		      struct buf *out)
{
	const struct path_step *leaf = part.largest;
	uint32_t waits = leaf->depth - 1;
	struct wording w = { e, .out = out };

	for (uint32_t depth = 1; depth <= waits; depth++) {
		put_clause(&w, ancestor_at(leaf, depth));
		if (waits > LONGEST_CHAIN) {
			buf_printf(out, ", and through %u more tasks for ", waits - 2);
			put_other_thread(&w, leaf->key.parent);
			depth = waits;
		}
		buf_puts(out, ", which ");
	}
	/* The part's other steps may be of other chains, or of waits for other things. */
	w.duration =
		e->is_contention || leaf->total >= part.total / 10 * 9 ? part.total : leaf->total;
	put_clause(&w, leaf);
	if (leaf == e->cause.largest && leaf->key.kind == STEP_RUNNING)
		put_hottest(&e->profiles[PROFILE_OF_CAUSE], IN_FUNCTIONS, out);
	buf_puts(out, ending);
	if (w.duration < part.total)
		buf_printf(out, " With the like waits elsewhere on the path, that comes to %s.",
			   time_taken(e, part.total).text);
}

/* Whether a task's own running is the cause, or outweighs it. */
static bool is_mostly_running(const struct explanation *e)
{
	return e->states[STATE_RUNNING] && e->states[STATE_RUNNING] >= e->cause.total &&
	       e->states[STATE_RUNNING] >= window_length(e->subject.window) / 100;
}

static void put_duration(const struct explanation *e, struct buf *out)
{
	const struct subject *subject = &e->subject;

	buf_puts(out, subject->is_unfinished   ? " had not ended after "
		      : subject->may_be_longer ? " took at least "
					       : " took ");
	buf_puts(out, time_taken(e, window_length(subject->window)).text);
	if (is_cut_by_interrupt(e))
		buf_puts(out, ", when it was interrupted");
}

static void put_opening(const struct explanation *e, struct buf *out)
{
	const struct subject *subject = &e->subject;
	struct phrase length = time_taken(e, window_length(subject->window));
	uint64_t running = e->states[STATE_RUNNING];

	if (subject->type == SUBJECT_INTERVAL || subject->type == SUBJECT_PERIOD)
		put_name(subject->name, out);
	else
		put_thread_name(e->thread, e->path.root.priority, false, out);
	switch (subject->type) {
	case SUBJECT_INTERVAL:
		put_duration(e, out);
		buf_putc(out, '.');
		break;
	case SUBJECT_WAIT:
	case SUBJECT_WAKEUP:
		buf_printf(out, " was runnable for %s%s.", length.text,
			   subject->is_unfinished ? "" : " before it ran");
		break;
	case SUBJECT_TIMERLAT:
	case SUBJECT_CYCLICTEST:
		buf_printf(out, " woke %s late on CPU %u.", length.text, subject->cpu);
		break;
	case SUBJECT_OSNOISE:
	case SUBJECT_PERIOD:
		buf_printf(out, " lost CPU %u for %s.", subject->cpu, length.text);
		break;
	case SUBJECT_SECTION:
		buf_printf(out, " could not be preempted for %s on CPU %u.", length.text,
			   subject->cpu);
		break;
	default:
		put_duration(e, out);
		if (running && running >= window_length(subject->window) / 100)
			buf_printf(out, ", and was running for %s of that",
				   time_taken(e, running).text);
		if (is_mostly_running(e))
			put_hottest(&e->profiles[PROFILE_OF_SUBJECT], IN_FUNCTIONS, out);
		buf_putc(out, '.');
	}
}

/* For a cause that is less than half of the time. */
static void put_next_parts(const struct explanation *e, struct buf *out)
{
	size_t count = 0;

	array_for_each(part, &e->parts) {
		if (count == MOST_NEXT_PARTS || part->total < e->cause.total / 3)
			break;
		if (part->largest == e->cause.largest)
			continue;
		buf_puts(out, count++ ? "; " : " Other parts: ");
		put_name(part->largest->thread->name, out);
		buf_putc(out, ' ');
		put_clause(&(struct wording){ e, .duration = part->total, .is_brief = true,
					      .out = out },
			   part->largest);
	}
	buf_puts(out, count ? "." : "");
}

static void put_awaits(const struct explanation *e, struct buf *out)
{
	buf_printf(out, " It was suspended for %s", time_taken(e, e->suspended).text);
	array_for_each(call, &e->awaited) {
		buf_puts(out, call != e->awaited.items		   ? " > "
			      : call->suspended < e->suspended / 2 ? ", partly in "
								   : ", mostly in ");
		put_name(call->name, out);
	}
	buf_putc(out, '.');
	if (e->loop_held) {
		buf_printf(
			out,
			" After a task that it created had ended, the event loop was held for %s, longest by ",
			time_taken(e, e->loop_held).text);
		put_name(e->loop_holder, out);
		buf_putc(out, '.');
	}
	if (e->meanwhile.own < e->suspended / 2 ||
	    (e->meanwhile.name == e->loop_holder && e->meanwhile.own <= e->loop_held))
		return;
	buf_printf(out, " Meanwhile, its thread spent %s in ",
		   time_taken(e, e->meanwhile.own).text);
	put_name(e->meanwhile.name, out);
	buf_putc(out, '.');
}

/* The innermost open call of the subject's own thread; or NULL. */
static const struct open_call *own_open_call(const struct explanation *e)
{
	array_for_each(call, &e->open_calls)
		if (call->thread == e->thread && !call->is_in_task)
			return call;
	return NULL;
}

static void put_open_calls(const struct explanation *e, struct buf *out)
{
	const struct open_call *own = own_open_call(e);
	const char *named[MOST_OPEN_NAMED];
	size_t count = 0;

	if (own) {
		buf_puts(out, e->subject.is_unfinished ? " It had been in " : " It ended in ");
		put_name(own->stack[0], out);
		buf_printf(out, e->subject.is_unfinished ? " for %s." : ", after %s there.",
			   time_taken(e, own->longest).text);
	} else if (!e->subject.is_unfinished) {
		return; /* Daemon threads are open at any normal exit. */
	}
	array_for_each(call, &e->open_calls) {
		bool is_new = call != own;

		for (size_t i = 0; i < count; i++)
			is_new &= named[i] != call->stack[0];
		if (!is_new)
			continue;
		if (count == MOST_OPEN_NAMED) {
			buf_puts(out, " and others");
			break;
		}
		buf_puts(out, count ? ", " : own ? " Also open: " : " Still open: ");
		put_name(named[count++] = call->stack[0], out);
		if (is_of_other_process(e, call->thread))
			buf_printf(out, " in process %d", call->thread->tgid);
	}
	buf_puts(out, count ? "." : "");
}

/* For a program that hangs outside any span: how long it has had no events. Otherwise 0. */
static uint64_t final_silence(const struct explanation *e)
{
	uint64_t end = e->subject.window.to, silence = end - MIN(e->thread->life.to, end);

	return is_about_task(e) && e->subject.is_unfinished && e->thread->is_seen &&
			       silence >= window_length(e->subject.window) / 2
		       ? silence
		       : 0;
}

/* For a trace without switches. */
static void put_unknown_cause(const struct explanation *e, struct buf *out)
{
	const struct inner_call *most = e->inner_calls.items;
	const struct open_call *own = own_open_call(e);

	buf_puts(out, " The trace cannot tell whether it ran or waited.");
	put_hottest(&e->profiles[PROFILE_OF_SUBJECT], " It was sampled most of all in ", out);
	buf_puts(out, e->profiles[PROFILE_OF_SUBJECT].all.count ? "." : "");
	if (final_silence(e) && !e->open_calls.count && !e->history->has_gaps) {
		buf_printf(out, " For the last %s, it was in no recorded span or call.",
			   time_taken(e, final_silence(e)).text);
		return;
	}
	if (!e->inner_calls.count)
		return;
	/* That call has been named already; or the thread is done, and others hang. */
	if (own ? !strcmp(own->stack[0], most->name)
		: e->open_calls.count && e->subject.is_unfinished)
		return;
	buf_printf(out, " It spent %s in ", time_taken(e, most->own).text);
	put_name(most->name, out);
	buf_puts(out, " itself.");
}

void put_verdict(const struct explanation *e, struct buf *out)
{
	const struct path_step *cause = e->cause.largest;
	bool is_minor = is_about_task(e) && e->states[STATE_RUNNING] > e->cause.total;

	put_opening(e, out);
	put_open_calls(e, out);
	if (is_about_task(e) && !e->options.task && !e->subject.is_unfinished && command_runs_on(e))
		buf_printf(out, " The recorded command had not ended after %s.",
			   time_taken(e, window_length(e->command.window)).text);
	if (e->suspended)
		put_awaits(e, out);
	if (!e->cause.total ||
	    (is_about_task(e) && cause->key.kind == STEP_RUNNING && cause->depth == 1) ||
	    (cause->key.kind == STEP_INTERRUPT && !e->thread->info.pid &&
	     e->subject.type == SUBJECT_INTERVAL))
		return;
	if (cause->key.kind == STEP_UNKNOWN && e->cause.total == e->path.root.total) {
		if (e->suspended <= e->path.root.total / 2)
			put_unknown_cause(e, out);
		return;
	}
	buf_puts(out, is_minor ? " In the rest, it " : e->suspended ? " The thread " : " It ");
	put_chain(e, e->cause, e->is_inversion ? ": a priority inversion." : ".", out);
	if (!is_about_task(e) && e->cause.total < e->path.root.total / 2)
		put_next_parts(e, out);
	if (!e->delay.total)
		return;
	buf_puts(out, " Besides that, it ");
	put_chain(e, e->delay, ".", out);
}

static void put_choice(const struct explanation *e, struct buf *out)
{
	static const char *const choices[SUBJECT_TYPE_COUNT] = {
		[SUBJECT_TASK] = "This is ",
		[SUBJECT_COMMAND] = "This is the recorded command, ",
		[SUBJECT_WAIT] = "This is a wait of ",
		[SUBJECT_TIMERLAT] = "This is timerlat's worst latency, in ",
		[SUBJECT_CYCLICTEST] = "This is the latency that passed cyclictest's limit, in ",
		[SUBJECT_OSNOISE] = "This is osnoise's longest noise, in ",
		[SUBJECT_PERIOD] = "This is the longest noise of any period, in ",
	};
	const struct subject *subject = &e->subject;

	if (!e->history) {
		buf_puts(out, "This is the worst case of ");
		put_name(subject->name, out);
		buf_puts(out, ", in ");
	} else if (e->passed_over) {
		put_thread(e->passed_over, e->passed_over->info.priority, out);
		buf_puts(out, " only slept while others worked, so this is ");
	} else if (e->stands_for_command) {
		buf_puts(out, "The recorded command, ");
		put_name(subject_trace(e)->file->recording.command, out);
		buf_puts(out, ", has no events here, so this is the longest-lived program with ");
		buf_puts(out, subject->is_unfinished ? "open calls, " : "spans or Python calls, ");
	} else if (subject->type != SUBJECT_INTERVAL) {
		buf_puts(out, subject->type == SUBJECT_WAIT && !subject->pid
				      ? "This is the trace's worst wait for a CPU, in "
				      : choices[subject->type]);
	} else if (subject->count > 1) {
		buf_printf(out, "This is the slowest %s of %s, whose median is %s, in ",
			   interval_words[subject->kind].label, count_words(subject->count).text,
			   time_taken(e, subject->median).text);
	} else {
		buf_printf(out, "This is %s %s, in ",
			   subject->count ? "the only such" : "the trigger's",
			   interval_words[subject->kind].label);
	}
	if (e->thread->info.pid || e->subject.type == SUBJECT_TIMERLAT)
		put_thread(e->thread, e->path.root.priority, out);
	else
		buf_printf(out, "CPU %u", subject->cpu);
}

void put_subject(const struct explanation *e, struct buf *out)
{
	const struct subject *subject = &e->subject;
	bool in_seconds = counts_seconds(e);

	if (e->trigger.text) {
		buf_printf(out, "The trigger, at %s: ", time_words(e->trigger.ts, in_seconds).text);
		put_name(e->trigger.text, out);
		buf_puts(out, ". ");
	}
	put_choice(e, out);
	if (e->trace_count > 1) {
		buf_puts(out, " of ");
		put_name(subject_trace(e)->file->path, out);
	}
	if (e->history && subject->type != SUBJECT_PERIOD)
		buf_printf(out, ", from %s to %s",
			   time_words(subject->window.from, in_seconds).text,
			   time_words(subject->window.to, in_seconds).text);
	buf_puts(out, subject->is_cut ? ", as far as --from and --to take it in." : ".");
	if (is_cut_by_interrupt(e))
		buf_puts(out, " What followed the interrupt is left out.");
	else if (is_about_task(e) && !e->options.task && command_runs_on(e))
		buf_puts(out, " The recording ended before the command did.");
	if (subject->kind == INTERVAL_SPAN && subject->begin_pid != subject->pid)
		buf_printf(out, " It began on pid %d. What follows is of the thread that ended it.",
			   subject->begin_pid);
}

/* A task's life is too long to read, so its cause is shown by the state that has most of it. */
static struct time_window window_to_show(const struct explanation *e)
{
	const struct path_step *step = e->cause.largest;
	const struct state_change *state = state_before(step->thread, step->longest.to);
	struct time_window window = e->subject.window;

	if (!is_about_task(e) || !state || state->state == STATE_UNKNOWN)
		return window;
	return (struct time_window){ MAX(state->start, window.from),
				     MIN(state[1].start, window.to) };
}

void put_report_command(const struct explanation *e, struct buf *out)
{
	struct time_window window = window_to_show(e);

	buf_printf(out, "flyrec report%s", e->options.input_options);
	if (e->history)
		buf_puts(out, window_options(window.from, window.to, counts_seconds(e)).text);
	else if (trace_file_has_events(subject_trace(e)->file))
		buf_puts(out, " --latency");
}
