// SPDX-License-Identifier: MIT
/*
 * What ended a sleep. A wake-up's event has the pid of whichever task was on the CPU, so its flags
 * and the events just before it must tell whether that task, a timer or a device was the cause.
 */
#include "analysis/history/builder.h"
#include "base/clock.h"
#include "base/words.h"
#include "event/symbols.h"

/* Timers that are set are kept in a fixed table. One that loses its place has no known lateness. */
#define TIMER_BITS 14
/* Where no event shows a handler's end: how soon after a completion its wake-up comes. */
#define LONGEST_COMPLETION (2 * NSEC_PER_MSEC)
/* How soon after an interrupt the softirq that it has raised begins. */
#define LONGEST_SOFTIRQ_DELAY (500 * NSEC_PER_USEC)
/* The kernel tells of a signal once it has woken the threads that must take it. */
#define LONGEST_SIGNALLING (5 * NSEC_PER_MSEC)
/* A damaged file could have any number of them in that time. */
#define MOST_SIGNALS_AT_ONCE 256
/* SIGHUP, SIGINT, SIGQUIT, SIGKILL and SIGTERM, which have these numbers on every architecture. */
#define ENDING_SIGNALS (1 << 1 | 1 << 2 | 1 << 3 | 1 << 9 | 1 << 15)
#define IN_HANDLER (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ)

struct set_timer {
	uint64_t id;
	int64_t expires;
	int32_t owner;
};

static bool is_timer_thread(const char *name)
{
	return has_prefix(name, "ktimers/") || has_prefix(name, "ktimersoftd/");
}

bool is_handler_thread(const char *name)
{
	if (name[0] != 'k' && name[0] != 'i')
		return false;
	return has_prefix(name, "ksoftirqd/") || has_prefix(name, "irq/") ||
	       has_prefix(name, "irq_work/") || is_timer_thread(name);
}

static struct context context_of(const struct scan_event *event)
{
	return (struct context){ event->pid, event->flags & IN_HANDLER };
}

static bool is_in(struct context context, const struct scan_event *event)
{
	return context.pid == event->pid && context.flags == (event->flags & IN_HANDLER);
}

void leave_context(struct cpu_notes *cpu)
{
	cpu->timer.is_firing = false;
	cpu->request.name = NULL;
}

void note_request(struct history_builder *builder, const struct interval *request)
{
	builder->cpus[request->stream->cpu->number].request.name = request->name;
}

void note_completion(struct cpu_notes *cpu, const struct scan_event *event)
{
	cpu->request.context = context_of(event);
	cpu->request.ts = event->record.ts;
}

struct error *note_signal(struct history_builder *builder, const struct scan_event *event)
{
	uint32_t number = event_int(event, TASK_SIGNAL);

	if (number > 15 || !(ENDING_SIGNALS >> number & 1) || builder->history.is_given_up)
		return NULL;
	count_entry(builder);
	return array_append(
		&builder->history.signals,
		(struct ending_signal){ event->record.ts, event_int(event, TASK_PID), number });
}

int signal_that_woke(const struct history *history, const struct thread *thread, uint64_t ts)
{
	size_t first = count_before(&history->signals, ts);

	for (size_t i = first; i < MIN(history->signals.count, first + MOST_SIGNALS_AT_ONCE); i++) {
		const struct ending_signal *signal = &history->signals.items[i];

		if (signal->start - ts > LONGEST_SIGNALLING)
			break;
		if (signal->pid == thread->info.pid || signal->pid == thread->tgid)
			return signal->number;
	}
	return 0;
}

static struct error *note_quota_timer(struct history_builder *builder,
				      const struct scan_event *event)
{
	struct history *history = &builder->history;
	uint64_t function = event_bits(event, TIMER_FUNCTION), ts = event->record.ts;
	const struct symbols *symbols;

	if (!function || !overlaps_window(history, ts, ts))
		return NULL;
	if (!builder->quota_function) {
		TRY(catalog_symbols(history->file->trace->catalog, &symbols));

		const struct symbol *symbol = symbols_find(symbols, function);

		if (symbol && !strcmp(symbol->name, "sched_cfs_period_timer"))
			builder->quota_function = function;
	}
	if (function != builder->quota_function)
		return NULL;
	count_entry(builder);
	return array_append(&history->quota_renewals, (struct moment){ ts });
}

struct error *note_timer(struct history_builder *builder, const struct stream_state *stream,
			 const struct scan_event *event)
{
	struct cpu_notes *cpu = &builder->cpus[stream->cpu->number];
	uint64_t id = event_bits(event, TIMER_ID);
	int64_t time = event_number(event, TIMER_TIME);

	if (!builder->timers)
		builder->timers = calloc(1 << TIMER_BITS, sizeof(*builder->timers));
	if (!builder->timers)
		return error_nomem();

	struct set_timer *timer = &builder->timers[id * GOLDEN_RATIO >> (64 - TIMER_BITS)];

	if (event->type->role == ROLE_TIMER_START) {
		*timer = (struct set_timer){ id, time, event->flags & IN_HANDLER ? 0 : event->pid };
		return NULL;
	}
	TRY(note_quota_timer(builder, event));
	cpu->timer.is_firing = event->type->role == ROLE_TIMER_ENTRY;
	cpu->timer.context = context_of(event);
	cpu->timer.owner = cpu->timer.due = 0;
	if (!cpu->timer.is_firing || timer->id != id)
		return NULL;

	/* Both times are of the timer's own clock, which counts nanoseconds. */
	uint64_t lateness = (uint64_t)time - (uint64_t)timer->expires;

	cpu->timer.owner = timer->owner;
	if (time > timer->expires && lateness < stream->last_ts &&
	    stream->file->trace->correction.in_seconds)
		cpu->timer.due = stream->last_ts - lateness;
	timer->id = 0;
	return NULL;
}

static void find_timer(const struct history_builder *builder, const struct scan_event *event,
		       const struct task *woken, const struct task *waker, struct wakeup *wakeup)
{
	const struct cpu_notes *cpu = &builder->cpus[wakeup->cpu];
	const char *handler = wakeup->handler ? interrupt_bare_name(wakeup->handler) : "";

	if (cpu->timer.is_firing && is_in(cpu->timer.context, event) &&
	    (cpu->timer.owner == woken->info.pid ||
	     history_has(&builder->history, ROLE_TIMER_EXIT))) {
		wakeup->is_timer = true;
		wakeup->due = cpu->timer.due;
	} else if (wakeup->handler) {
		wakeup->is_timer =
			words_have("local_timer arch_timer riscv-timer timer", handler) ||
			!strcmp(handler, "softirq TIMER") || !strcmp(handler, "softirq HRTIMER");
	} else {
		wakeup->is_timer =
			!(event->flags & TRACE_FLAG_HARDIRQ) && is_timer_thread(waker->info.name);
	}
}

static void find_request(const struct cpu_notes *cpu, const struct scan_event *event,
			 const struct task *woken, struct wakeup *wakeup)
{
	if (!cpu->request.name || !is_in(cpu->request.context, event))
		return;
	if (wakeup->handler || (woken->leave_reason == LEFT_BLOCKED &&
				event->record.ts - cpu->request.ts < LONGEST_COMPLETION))
		wakeup->request = cpu->request.name;
}

/* A packet that is sent within the machine is received at once, in a softirq of its sender. */
static bool is_local_delivery(const struct history_builder *builder, const struct task *waker,
			      const struct wakeup *wakeup)
{
	const struct history *history = &builder->history;
	uint64_t last_interrupt = builder->cpus[wakeup->cpu].last_device_interrupt;

	if (!waker->info.pid)
		return false;
	if (wakeup->handler && strcmp(wakeup->handler->text, "softirq NET_RX"))
		return false;
	if (wakeup->handler && waker->softirq && history_has(history, ROLE_VECTOR_ENTRY))
		return waker->softirq->start.ts - last_interrupt > LONGEST_SOFTIRQ_DELAY;
	return waker->syscall_entry &&
	       words_have(
		       "sendto sendmsg sendmmsg sendfile sendfile64 write writev connect shutdown close",
		       waker->syscall->name->text);
}

static bool is_ipi(const struct interned_name *handler)
{
	return words_have("call_function call_function_single reschedule ipi IPI",
			  interrupt_bare_name(handler));
}

static enum wake_source source_of(const struct history_builder *builder,
				  const struct scan_event *event, const struct task *waker,
				  const struct wakeup *wakeup)
{
	/* sched_wakeup alone may come from the IPI that passes another CPU's wake-up on. */
	if (event->flags & TRACE_FLAG_HARDIRQ)
		return event->type->role == ROLE_WAKING ||
				       (wakeup->handler && !is_ipi(wakeup->handler))
			       ? WAKE_INTERRUPT
			       : WAKE_UNKNOWN;
	if (event->flags & TRACE_FLAG_SOFTIRQ)
		return !is_handler_thread(waker->info.name) &&
				       is_local_delivery(builder, waker, wakeup)
			       ? WAKE_TASK
			       : WAKE_SOFTIRQ;
	if (!waker->info.pid)
		return WAKE_UNKNOWN;
	return is_handler_thread(waker->info.name) ? WAKE_INTERRUPT : WAKE_TASK;
}

static struct error *find_waker(struct history_builder *builder, const struct stream_state *stream,
				const struct scan_event *event, const struct task *woken,
				struct wakeup *wakeup)
{
	bool in_hardirq = event->flags & TRACE_FLAG_HARDIRQ;
	struct task *waker = stream->cpu->current;
	struct thread *thread;

	if (unlikely(!waker || waker->info.pid != event->pid))
		TRY(task_of(stream, event->pid, &waker));
	*wakeup = (struct wakeup){ .cpu = stream->cpu->number };
	if (in_hardirq)
		wakeup->handler = woken->wait.waker.handler;
	else if (event->flags & TRACE_FLAG_SOFTIRQ && waker->softirq &&
		 waker->softirq->start.coverage)
		wakeup->handler = waker->softirq->name;
	wakeup->source = source_of(builder, event, waker, wakeup);
	if (wakeup->source == WAKE_TASK)
		wakeup->handler = NULL;
	else
		find_timer(builder, event, woken, waker, wakeup);
	find_request(&builder->cpus[wakeup->cpu], event, woken, wakeup);
	if (wakeup->source != WAKE_TASK && (in_hardirq || !is_handler_thread(waker->info.name)))
		return NULL;
	TRY(thread_of(builder, waker, &thread));
	wakeup->waker = thread->index;
	return NULL;
}

struct error *note_wakeup(struct history_builder *builder, const struct stream_state *stream,
			  const struct scan_event *event)
{
	struct task *woken;

	TRY(task_of(stream, event_int(event, WAKEUP_PID), &woken));
	/* Otherwise the sched_waking before this event has named the waker. */
	if (woken->wait.waker.ts == stream->last_ts && woken->wait.waker.cpu == stream->cpu->number)
		TRY(find_waker(builder, stream, event, woken, &notes_of(builder, woken)->wakeup));
	return NULL;
}
