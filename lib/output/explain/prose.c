// SPDX-License-Identifier: MIT
#include "output/explain/prose.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "base/words.h"

/* Of a longer chain of waits, the sentence names the first and the last. */
#define LONGEST_CHAIN 4
#define MOST_NEXT_PARTS 3
/* A step is listed if it has this part of the time. */
#define LEAST_LISTED 100
#define IN_FUNCTIONS ", most of all in "

const struct labelled_key state_words[THREAD_STATE_COUNT] = {
	[STATE_UNKNOWN] = { "unknown", "not known" },
	[STATE_RUNNING] = { "running", "running" },
	[STATE_RUNNABLE] = { "runnable", "runnable" },
	[STATE_SLEEPING] = { "sleeping", "sleeping" },
	[STATE_BLOCKED] = { "blocked", "blocked" },
};

const struct labelled_key spike_words[SPIKE_PART_COUNT] = {
	[SPIKE_TIMER_LATE] = { "timer_lateness", "timer lateness" },
	[SPIKE_INTERRUPTS] = { "interrupts", "interrupts" },
	[SPIKE_PREEMPTION_OFF] = { "preemption_off", "preemption off" },
	[SPIKE_OTHER_TASKS] = { "other_tasks", "other tasks" },
	[SPIKE_THROTTLED] = { "throttled", "throttled" },
	[SPIKE_RUNNING] = { "running", "running" },
	[SPIKE_UNKNOWN] = { "unknown", "not known" },
};

const struct labelled_key interval_words[INTERVAL_KIND_COUNT] = {
	[INTERVAL_IRQ] = { "interrupt", "interrupt" },
	[INTERVAL_SOFTIRQ] = { "softirq", "softirq" },
	[INTERVAL_SYSCALL] = { "syscall", "system call" },
	[INTERVAL_BLOCK_IO] = { "block_io", "block request" },
	[INTERVAL_FUNCTION] = { "function", "kernel function" },
	[INTERVAL_SPAN] = { "span", "span" },
	[INTERVAL_PYTHON] = { "python", "Python call" },
};

/* How much to say. The sentence has durations, and a line of the path has pids and CPUs. */
struct wording {
	const struct explanation *e;
	bool has_ids;
	uint64_t duration; /* 0 for none */
	struct buf *out;
	bool is_brief; /* it leaves out the reasons */
};

struct phrase time_taken(const struct explanation *e, uint64_t duration)
{
	return duration_words(duration, !e->history || counts_seconds(e));
}

double percent_of(const struct explanation *e, uint64_t duration)
{
	return 100 * (double)duration / (double)MAX(window_length(e->subject.window), 1);
}

void put_visible(const char *text, struct buf *out)
{
	buf_append_visible(out, text, strlen(text), "");
}

static void put_name(const struct thread *thread, int priority, bool has_pid, struct buf *out)
{
	bool has_priority = priority != NORMAL_PRIORITY && priority != UNKNOWN_PRIORITY;

	has_pid |= !strcmp(thread->name, "<...>");
	put_visible(thread->name, out);
	if (!thread->info.pid || !(has_pid || has_priority))
		return;
	buf_puts(out, " (");
	if (has_pid)
		buf_printf(out, "pid %d%s", thread->info.pid, has_priority ? ", " : "");
	buf_printf(out, "%s)", has_priority ? priority_words(priority).text : "");
}

void put_thread(const struct thread *thread, int priority, struct buf *out)
{
	put_name(thread, priority, true, out);
}

static void put_other(const struct wording *w, const struct path_step *step)
{
	bool is_namesake = step->other->name == step->thread->name;
	bool is_plural =
		is_namesake && step->has_several && !w->has_ids && step->key.kind == STEP_PREEMPTED;

	buf_puts(w->out, is_plural ? "other tasks named " : "");
	put_name(step->other, step->other_priority, w->has_ids || (is_namesake && !is_plural),
		 w->out);
	if (step->has_several && w->has_ids)
		buf_puts(w->out, " and others of that name");
}

static void put_duration(const struct wording *w, const char *before)
{
	if (w->duration)
		buf_printf(w->out, "%s%s", before, time_taken(w->e, w->duration).text);
}

static void put_cpu(const struct wording *w, const struct path_step *step)
{
	if (w->has_ids && step->cpu != SEVERAL_CPUS)
		buf_printf(w->out, ", on CPU %d", step->cpu);
}

static const char *find_frame(const struct stack_node *frame, const char *words)
{
	for (; frame && frame->name; frame = frame->parent)
		if (words_have(words, frame->name->text))
			return frame->name->text;
	return NULL;
}

const char *syscall_of(const struct state_detail *detail)
{
	return detail->syscall ? detail->syscall->text : stack_syscall(detail->stack);
}

static void put_place(const struct state_detail *detail, struct buf *out)
{
	const char *syscall = syscall_of(detail);

	if (syscall && has_prefix(syscall, "futex")) {
		buf_puts(out, " on a futex");
	} else if (find_frame(detail->stack,
			      "pipe_read pipe_write anon_pipe_read anon_pipe_write")) {
		buf_puts(out, " on a pipe");
	} else if (syscall) {
		buf_puts(out, " in ");
		put_visible(syscall, out);
	} else if (find_frame(detail->stack, "handle_mm_fault")) {
		buf_puts(out, " in a page fault");
	}
}

/* A request is named "7,0 write". */
static void put_request(const struct interned_name *request, struct buf *out)
{
	int device_len = (int)strcspn(request->text, " ");

	buf_printf(out, " on block device %.*s (%s)", device_len, request->text,
		   request->text + device_len + !!request->text[device_len]);
}

static void put_handler(const struct interned_name *handler, struct buf *out)
{
	const char *bare = interrupt_bare_name(handler);
	int number_len = (int)(bare - handler->text) - 1;

	if (bare == handler->text) {
		buf_puts(out, !strcmp(bare, "interrupt") || !strcmp(bare, "NMI") ? "an "
			      : !strcmp(bare, "softirq")			 ? "a "
										 : "the ");
		put_visible(bare, out);
		return;
	}
	buf_puts(out, "the interrupt ");
	put_visible(bare, out);
	if (number_len > (int)strlen("irq"))
		buf_printf(out, " (%.*s)", number_len, handler->text);
}

static void put_wake_up(const struct wording *w, const struct path_step *step)
{
	static const char *const signal_names[] = {
		[1] = "HUP", [2] = "INT", [3] = "QUIT", [9] = "KILL", [15] = "TERM"
	};
	const struct state_detail *detail = step->key.detail;
	struct buf *out = w->out;

	if (step->key.signal) {
		buf_printf(out, ", until it was sent SIG%s", signal_names[step->key.signal]);
	} else if (detail->request) {
		put_request(detail->request, out);
	} else if (detail->is_timer) {
		buf_puts(out, ", until a timer woke it");
	} else if (detail->source == WAKE_NEVER) {
		buf_puts(out, ", and nothing had woken it when the trace ended");
	} else if (detail->source != WAKE_UNKNOWN) {
		buf_puts(out, ", until ");
		if (detail->handler)
			put_handler(detail->handler, out);
		else if (step->other)
			put_other(w, step);
		else
			buf_puts(out,
				 detail->source == WAKE_SOFTIRQ ? "a softirq" : "an interrupt");
		buf_puts(out, " woke it");
	}
}

static void put_sleep(const struct wording *w, const struct path_step *step)
{
	const struct state_detail *detail = step->key.detail;

	if (detail->source == WAKE_BIRTH) {
		buf_puts(w->out, "had not been started");
		put_duration(w, " for ");
		return;
	}
	buf_puts(w->out, step->key.kind == STEP_BLOCKED		? "was blocked"
			 : detail->leave_reason == LEFT_STOPPED ? "was stopped"
								: "slept");
	put_duration(w, " for ");
	if (w->is_brief)
		return;
	put_place(detail, w->out);
	put_wake_up(w, step);
}

static void put_wait(const struct wording *w, const struct path_step *step)
{
	const struct state_detail *detail = step->key.detail;

	if (detail->source == WAKE_BIRTH) {
		buf_puts(w->out, "was started by ");
	} else {
		buf_puts(w->out, detail->leave_reason == LEFT_STOPPED ? "was stopped, and waited"
								      : "waited");
		put_place(detail, w->out);
		if (detail->request)
			put_request(detail->request, w->out);
		buf_puts(w->out, step->key.parent->key.is_late || !detail->is_timer
					 ? " for "
					 : " for a timer, which needed ");
	}
	put_other(w, step);
}

static void put_preemption(const struct wording *w, const struct path_step *step)
{
	bool is_shared = w->duration && !w->is_brief && w->e->is_contention;

	buf_puts(w->out, step->is_woken ? "waited" : "was preempted");
	put_duration(w, step->is_woken ? " " : " for ");
	buf_puts(w->out, step->is_woken ? " for a CPU behind " : " by ");
	buf_puts(w->out, is_shared ? "several tasks, most of all " : "");
	put_other(w, step);
	buf_puts(w->out, step->is_partial ? ", and perhaps tasks that were not recorded" : "");
}

static void put_throttling(const struct wording *w, const struct path_step *step)
{
	buf_puts(w->out, "was throttled");
	put_duration(w, " for ");
	if (w->has_ids || w->is_brief)
		return;
	buf_puts(w->out, ": it was runnable, but the scheduler passed it over, as it does at ");
	buf_puts(w->out, step->priority < 0 ? "the end of a deadline task's runtime"
			 : step->priority < FIRST_NORMAL_PRIORITY
				 ? "the limit on real-time tasks' CPU time"
				 : "a cgroup's CPU limit");
}

static void put_masking(const struct wording *w, const struct path_step *step)
{
	const char *what = step->key.kind == STEP_IRQS_OFF ? "interrupts" : "preemption";

	if (w->e->subject.type == SUBJECT_SECTION) {
		buf_puts(w->out, "ran");
		put_duration(w, " for ");
		buf_printf(w->out, " with %s off", what);
		return;
	}
	buf_puts(w->out, "waited");
	put_duration(w, " ");
	buf_printf(w->out, " for %s while ",
		   step->key.kind == STEP_IRQS_OFF ? "its timer" : "a CPU");
	put_other(w, step);
	buf_printf(w->out, " ran with %s off", what);
}

static void put_unexplained(const struct wording *w, const struct path_step *step)
{
	enum step_kind kind = step->key.kind;

	buf_puts(w->out, kind == STEP_UNKNOWN	? "was in a state that is not known"
			 : kind == STEP_STALLED ? "did not get to run"
						: "waited");
	put_duration(w, kind >= STEP_STALLED ? " for " : " ");
	if (kind == STEP_TIMER_LATE)
		buf_puts(w->out, " for an overdue timer");
	if (kind == STEP_TIMER_LATE && step->other && step->other->info.pid) {
		buf_puts(w->out, " while ");
		put_other(w, step);
		buf_puts(w->out, " ran");
	} else if (kind == STEP_TIMER_LATE && step->other) {
		buf_puts(w->out, " while its CPU was idle");
	} else if (kind == STEP_IDLE || kind == STEP_RUNNABLE) {
		buf_puts(w->out, kind == STEP_IDLE ? " with its CPU idle" : " for a CPU");
	}
	if (!w->has_ids && !w->is_brief && kind != STEP_UNKNOWN)
		buf_puts(w->out, "; the trace does not show why");
}

static void put_clause(const struct wording *w, const struct path_step *step)
{
	switch (step->key.kind) {
	case STEP_WAIT:
		put_wait(w, step);
		return;
	case STEP_SLEEPING:
	case STEP_BLOCKED:
		put_sleep(w, step);
		return;
	case STEP_RUNNING:
		buf_puts(w->out, "ran");
		put_duration(w, " for ");
		break;
	case STEP_PREEMPTED:
		put_preemption(w, step);
		break;
	case STEP_THROTTLED:
		put_throttling(w, step);
		break;
	case STEP_PREEMPTION_OFF:
	case STEP_IRQS_OFF:
		put_masking(w, step);
		break;
	case STEP_INTERRUPT:
		buf_puts(w->out, step->key.is_late ? "had its timer held up" : "was held up");
		put_duration(w, " for ");
		buf_puts(w->out, " by ");
		put_handler(step->key.handler, w->out);
		break;
	default:
		put_unexplained(w, step);
	}
	if (step->key.kind != STEP_UNKNOWN)
		put_cpu(w, step);
}

void put_step(const struct explanation *e, const struct path_step *step, struct buf *out)
{
	if (!step->depth) {
		put_thread(step->thread, step->priority, out);
		return;
	}
	if (step->depth > 1) {
		put_visible(step->thread->name, out);
		buf_putc(out, ' ');
	}
	put_clause(&(struct wording){ e, true, 0, out }, step);
}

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
			put_other(&w, leaf->key.parent);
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

static void put_opening(const struct explanation *e, struct buf *out)
{
	const struct subject *subject = &e->subject;
	struct phrase length = time_taken(e, window_length(subject->window));
	uint64_t running = e->states[STATE_RUNNING];

	if (subject->type == SUBJECT_INTERVAL || subject->type == SUBJECT_PERIOD)
		put_visible(subject->name, out);
	else
		put_name(e->thread, e->path.root.priority, false, out);
	switch (subject->type) {
	case SUBJECT_INTERVAL:
		buf_printf(out, subject->is_unfinished ? " had not ended after %s." : " took %s.",
			   length.text);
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
		buf_printf(out, " took %s", length.text);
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
		put_visible(part->largest->thread->name, out);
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
		buf_puts(out, call == e->awaited.items ? ", mostly in " : " > ");
		put_visible(call->name, out);
	}
	buf_putc(out, '.');
	if (e->meanwhile.own < e->suspended / 2)
		return;
	buf_printf(out, " Meanwhile, its thread spent %s in ",
		   time_taken(e, e->meanwhile.own).text);
	put_visible(e->meanwhile.name, out);
	buf_putc(out, '.');
}

void put_verdict(const struct explanation *e, struct buf *out)
{
	const struct path_step *cause = e->cause.largest;
	bool is_minor = is_about_task(e) && e->states[STATE_RUNNING] > e->cause.total;

	put_opening(e, out);
	if (e->suspended)
		put_awaits(e, out);
	if (!e->cause.total ||
	    (is_about_task(e) && cause->key.kind == STEP_RUNNING && cause->depth == 1) ||
	    (cause->key.kind == STEP_INTERRUPT && !e->thread->info.pid &&
	     e->subject.type == SUBJECT_INTERVAL))
		return;
	if (cause->key.kind == STEP_UNKNOWN && e->cause.total == e->path.root.total) {
		if (e->suspended > e->path.root.total / 2)
			return;
		buf_puts(out, " The trace cannot tell whether it ran or waited.");
		put_hottest(&e->profiles[PROFILE_OF_SUBJECT], " It was sampled most of all in ",
			    out);
		buf_puts(out, e->profiles[PROFILE_OF_SUBJECT].all.count ? "." : "");
		if (e->inner_calls.count) {
			buf_printf(out, " It spent %s in ",
				   time_taken(e, e->inner_calls.items->own).text);
			put_visible(e->inner_calls.items->name, out);
			buf_puts(out, " itself.");
		}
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
		put_visible(subject->name, out);
		buf_puts(out, ", in ");
	} else if (e->passed_over) {
		put_thread(e->passed_over, e->passed_over->info.priority, out);
		buf_puts(out, " only slept while others worked, so this is ");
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
		put_visible(e->trigger.text, out);
		buf_puts(out, ". ");
	}
	put_choice(e, out);
	if (e->trace_count > 1) {
		buf_puts(out, " of ");
		put_visible(subject_trace(e)->file->path, out);
	}
	if (e->history && subject->type != SUBJECT_PERIOD)
		buf_printf(out, ", from %s to %s",
			   time_words(subject->window.from, in_seconds).text,
			   time_words(subject->window.to, in_seconds).text);
	buf_puts(out, subject->is_cut ? ", as far as --from and --to take it in." : ".");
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

const struct stack_node *stack_of_step(const struct path_step *step)
{
	return step->key.detail ? step->key.detail->stack : step->stack;
}

bool is_worth_listing(const struct explanation *e, const struct path_step *step)
{
	uint64_t whole = e->path.root.total - (is_about_task(e) ? e->states[STATE_RUNNING] : 0);

	return step->total >= MIN(MAX(whole / LEAST_LISTED, 1), e->cause.largest->total);
}
