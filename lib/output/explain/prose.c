// SPDX-License-Identifier: MIT
/* The words for one step of a path. */
#include "output/explain/prose.h"

#include "base/utf8.h"
#include "base/words.h"

/* A step is listed if it has this part of the time. */
#define LEAST_LISTED 100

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

struct phrase time_taken(const struct explanation *e, uint64_t duration)
{
	return duration_words(duration, !e->history || counts_seconds(e));
}

double percent_of(const struct explanation *e, uint64_t duration)
{
	return 100 * (double)duration / (double)MAX(window_length(e->subject.window), 1);
}

void put_thread_name(const struct thread *thread, int priority, bool has_pid, struct buf *out)
{
	bool has_priority = priority != NORMAL_PRIORITY && priority != UNKNOWN_PRIORITY;

	has_pid |= !strcmp(thread->name, "<...>");
	put_name(thread->name, out);
	if (!thread->info.pid || !(has_pid || has_priority))
		return;
	buf_puts(out, " (");
	if (has_pid)
		buf_printf(out, "pid %d%s", thread->info.pid, has_priority ? ", " : "");
	buf_printf(out, "%s)", has_priority ? priority_words(priority).text : "");
}

void put_thread(const struct thread *thread, int priority, struct buf *out)
{
	put_thread_name(thread, priority, true, out);
}

void put_other_thread(const struct wording *w, const struct path_step *step)
{
	bool is_namesake = step->other->name == step->thread->name;
	bool is_plural =
		is_namesake && step->has_several && !w->has_ids && step->key.kind == STEP_PREEMPTED;

	buf_puts(w->out, is_plural ? "other tasks named " : "");
	put_thread_name(step->other, step->other_priority,
			w->has_ids || (is_namesake && !is_plural), w->out);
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
		put_name(syscall, out);
	} else if (find_frame(detail->stack, "handle_mm_fault")) {
		buf_puts(out, " in a page fault");
	}
}

/* A request is named "sda write", or "8,0 write". */
static void put_request(const struct interned_name *request, struct buf *out)
{
	size_t device_len = strcspn(request->text, " ");

	buf_puts(out, " on block device ");
	buf_append_visible(out, request->text, device_len, "");
	buf_printf(out, " (%s)", request->text + device_len + !!request->text[device_len]);
}

static void put_handler(const struct interned_name *handler, struct buf *out)
{
	const char *bare = interrupt_bare_name(handler);
	int number_len = (int)(bare - handler->text) - 1;

	if (bare == handler->text) {
		buf_puts(out, !strcmp(bare, "interrupt") || !strcmp(bare, "NMI") ? "an "
			      : !strcmp(bare, "softirq")			 ? "a "
										 : "the ");
		put_name(bare, out);
		return;
	}
	buf_puts(out, "the interrupt ");
	put_name(bare, out);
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
			put_other_thread(w, step);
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
	put_other_thread(w, step);
}

static void put_preemption(const struct wording *w, const struct path_step *step)
{
	bool is_shared = w->duration && !w->is_brief && w->e->is_contention;

	buf_puts(w->out, step->is_woken ? "waited" : "was preempted");
	put_duration(w, step->is_woken ? " " : " for ");
	buf_puts(w->out, step->is_woken ? " for a CPU behind " : " by ");
	buf_puts(w->out, is_shared ? "several tasks, most of all " : "");
	put_other_thread(w, step);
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
	put_other_thread(w, step);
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
		put_other_thread(w, step);
		buf_puts(w->out, " ran");
	} else if (kind == STEP_TIMER_LATE && step->other) {
		buf_puts(w->out, " while its CPU was idle");
	} else if (kind == STEP_IDLE || kind == STEP_RUNNABLE) {
		buf_puts(w->out, kind == STEP_IDLE ? " with its CPU idle" : " for a CPU");
	}
	if (!w->has_ids && !w->is_brief && kind != STEP_UNKNOWN)
		buf_puts(w->out, "; the trace does not show why");
}

void put_clause(const struct wording *w, const struct path_step *step)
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
		put_name(step->thread->name, out);
		buf_putc(out, ' ');
	}
	put_clause(&(struct wording){ e, true, 0, out }, step);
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
