// SPDX-License-Identifier: MIT
/*
 * What each CPU ran: threads, interrupts and softirqs. They come from the scheduler's and the
 * interrupts' own events, or from those of the osnoise tracer, which tells of each at its end.
 */
#include "analysis/history/builder.h"
#include "base/clock.h"

/* Events that are this close mostly come from one interrupt, so one of them is enough. */
#define SAME_INTERRUPT (100 * NSEC_PER_USEC)

/* As with a thread's states, the list ends in a hole. */
struct error *add_cpu_run(struct history_builder *builder, uint32_t cpu, struct cpu_run run,
			  uint64_t end)
{
	typeof(builder->history.cpus->runs) *runs = &builder->history.cpus[cpu].runs;
	struct cpu_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;

	if (last)
		run.start = MAX(run.start, last->start);
	if (run.start >= end || !overlaps_window(&builder->history, run.start, end))
		return NULL;
	count_entry(builder);
	if (last && last->start == run.start)
		*last = run;
	else
		TRY(array_append(runs, run));
	return array_append(runs, (struct cpu_run){ end, NO_THREAD });
}

/* Where a switch has ended no run, it still shows which thread ran last. */
struct error *add_partial_run(struct history_builder *builder, const struct stream_state *stream,
			      const struct scan_event *event)
{
	const struct cpu_history *cpu = &builder->history.cpus[stream->cpu->number];
	uint64_t known_until = cpu->runs.count ? cpu->runs.items[cpu->runs.count - 1].start : 0;
	struct thread *thread;

	if (likely(known_until >= stream->last_ts) ||
	    !overlaps_window(&builder->history, known_until, stream->last_ts))
		return NULL;
	TRY(thread_of_pid(builder, stream, event_int(event, SWITCH_PREV_PID), &thread));
	if (thread->index != IDLE_THREAD && !thread->is_seen)
		thread->info = task_identify(stream->file, thread->info.pid);
	return add_cpu_run(builder, stream->cpu->number,
			   (struct cpu_run){ known_until, thread->index,
					     (int16_t)event_int(event, SWITCH_PREV_PRIO), true },
			   stream->last_ts);
}

/*
 * A handler is told after those that interrupted it, and may be told twice if osnoise's events were
 * recorded beside its own. Where two overlap, the time goes to the inner one if that took most of
 * it.
 */
static struct error *keep_handler(struct history_builder *builder, handler_runs *runs,
				  struct handler_run run)
{
	uint64_t inside = 0;
	size_t count = runs->count;

	if (!overlaps_window(&builder->history, run.start, run.end))
		return NULL;
	for (; count && runs->items[count - 1].start >= run.start &&
	       runs->count - count < DEEPEST_INTERRUPT;
	     count--)
		inside += runs->items[count - 1].end - runs->items[count - 1].start;
	if (inside < (run.end - run.start) / 2)
		runs->count = count;
	if (runs->count)
		run.start = MAX(run.start, runs->items[runs->count - 1].end);
	if (run.start >= run.end)
		return NULL;
	count_entry(builder);
	return array_append(runs, run);
}

/* A thread that is there to run softirqs is named for them. On a real-time kernel they sleep. */
static bool interrupts_its_task(const struct cpu_state *cpu, uint64_t start)
{
	return !cpu->current ||
	       (start >= cpu->since.ts && !is_handler_thread(cpu->current->info.name));
}

struct error *add_handler(struct history_builder *builder, const struct interval *handler)
{
	const struct cpu_state *cpu = handler->stream->cpu;
	struct cpu_history *history = &builder->history.cpus[cpu->number];
	struct handler_run run = { handler->start, handler->end, handler->name };

	leave_context(&builder->cpus[cpu->number]);
	if (handler->kind == INTERVAL_SOFTIRQ)
		return interrupts_its_task(cpu, run.start)
			       ? keep_handler(builder, &history->softirqs, run)
			       : NULL;
	/* Any other may raise the softirq that receives packets, as an IPI does for RPS. */
	if (!strstr(handler->name->text, "timer") && !strstr(handler->name->text, "reschedule"))
		builder->cpus[cpu->number].last_device_interrupt = handler->end;
	return keep_handler(builder, &history->interrupts, run);
}

/* A noise's duration leaves out what interrupted it, and its start is on osnoise's own clock. */
static uint64_t start_of_noise(struct cpu_notes *cpu, const struct scan_event *event)
{
	enum event_role role = event->type->role;
	uint64_t end = event->record.ts, start = event_bits(event, NOISE_START);
	uint64_t latest = end - MIN(event_bits(event, NOISE_DURATION), end);

	if (role == ROLE_IRQ_NOISE || role == ROLE_NMI_NOISE) {
		cpu->noise_offset = latest - start;
		cpu->has_noise_offset = true;
	}
	return cpu->has_noise_offset && start ? MIN(start + cpu->noise_offset, latest) : latest;
}

static struct error *add_thread_noise(struct history_builder *builder,
				      const struct stream_state *stream,
				      const struct scan_event *event, uint64_t start)
{
	struct field_bytes name = event_text(event, NOISE_NAME);
	uint64_t asked = builder->cpus[stream->cpu->number].asked_to_switch;
	struct cpu_run run = { start, .priority = UNKNOWN_PRIORITY,
			       .is_outranked =
				       asked && asked < start + (stream->last_ts - start) / 2 };
	struct thread *thread;

	builder->cpus[stream->cpu->number].asked_to_switch = 0;
	if (stream->file->switches)
		return NULL;
	TRY(thread_of_pid(builder, stream, event_int(event, NOISE_NUMBER), &thread));
	if (thread->index != IDLE_THREAD)
		*(char *)mempcpy(thread->info.name, name.data, MIN(name.len, COMM_SIZE)) = '\0';
	run.thread = thread->index;
	return add_cpu_run(builder, stream->cpu->number, run, stream->last_ts);
}

struct error *add_noise(struct history_builder *builder, const struct stream_state *stream,
			const struct scan_event *event)
{
	struct cpu_history *cpu = &builder->history.cpus[stream->cpu->number];
	struct cpu_notes *notes = &builder->cpus[stream->cpu->number];
	struct interned_name *name;

	if (!stream->file->trace->correction.in_seconds)
		return NULL;

	uint64_t start = start_of_noise(notes, event);

	if (event->type->role == ROLE_THREAD_NOISE)
		return add_thread_noise(builder, stream, event, start);
	if (event->type->role == ROLE_IRQ_NOISE)
		notes->asked_to_switch = event->flags & TRACE_FLAG_NEED_RESCHED
						 ? notes->asked_to_switch ?: stream->last_ts
						 : 0;
	TRY(irq_name_of_noise(stream->file, event, &name));

	struct handler_run run = { start, stream->last_ts, name };

	if (event->type->role != ROLE_SOFTIRQ_NOISE)
		return keep_handler(builder, &cpu->interrupts, run);
	return interrupts_its_task(stream->cpu, start) ? keep_handler(builder, &cpu->softirqs, run)
						       : NULL;
}

static struct error *add_moment(struct history_builder *builder, moments *list, uint64_t ts,
				uint64_t spacing)
{
	if (!overlaps_window(&builder->history, ts, ts) ||
	    (list->count && ts <= list->items[list->count - 1].start + spacing))
		return NULL;
	count_entry(builder);
	return array_append(list, (struct moment){ ts });
}

struct error *note_flags(struct history_builder *builder, const struct scan_event *event)
{
	/* The scheduler clears the request just before it switches, and only an NMI can see that.
	 */
	const uint8_t telling = TRACE_FLAG_IRQS_OFF | TRACE_FLAG_NEED_RESCHED | TRACE_FLAG_NMI;
	struct cpu_history *cpu = &builder->history.cpus[event->stream->cpu];
	uint64_t *last = &builder->cpus[event->stream->cpu].last_irqs_off;

	if (likely(!(event->flags & TRACE_FLAG_HARDIRQ))) {
		if (event->flags & TRACE_FLAG_IRQS_OFF && event->pid)
			*last = event->record.ts;
		return NULL;
	}
	if (*last)
		TRY(add_moment(builder, &cpu->irqs_off, *last, 0));
	*last = 0;
	if ((event->flags & telling) != TRACE_FLAG_IRQS_OFF)
		return NULL;
	return add_moment(builder, &cpu->no_switch_due, event->record.ts, SAME_INTERRUPT);
}
