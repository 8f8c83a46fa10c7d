/* SPDX-License-Identifier: MIT */
/* What the files that fill a history share. */
#pragma once

#include "analysis/history/history.h"
#include "analysis/trackers.h"

/* A task's latest wake-up, until the sleep that it ended is told. */
struct wakeup {
	uint64_t due; /* when its timer should have fired; 0 if it had none, or was on time */
	const struct interned_name *handler, *request;
	uint32_t waker;
	uint16_t cpu;
	uint8_t source; /* enum wake_source */
	bool is_timer;
};

struct move {
	uint64_t ts;
	uint16_t from, to;
};

/* The sink's data in each task. */
struct task_notes {
	struct thread *thread; /* NULL until it is needed */
	struct wakeup wakeup;
	ARRAY(struct move) moves; /* since it last ran */
	int16_t left_priority;	  /* at its latest switch off a CPU */
	int16_t best_priority;	  /* in its latest run */
	uint16_t left_cpu;
	bool is_new; /* its birth was seen, and it has not run yet */
};

/* The task and the kind of context that an event came from. */
struct context {
	int32_t pid;
	uint8_t flags; /* TRACE_FLAG_HARDIRQ and TRACE_FLAG_SOFTIRQ */
};

/* What is under way on a CPU, which a wake-up there may be the result of. */
struct cpu_notes {
	struct {
		bool is_firing;
		struct context context;
		int32_t owner; /* the task that set it; 0 if that is not known */
		uint64_t due;
	} timer;
	struct {
		const struct interned_name *name; /* NULL if none has just completed */
		struct context context;
		uint64_t ts;
	} request;
	uint64_t last_device_interrupt; /* when it ended; 0 after a switch */
	uint64_t last_irqs_off;		/* of an event in a task; 0 once it is in the history */
	uint64_t noise_offset;		/* from osnoise's clock to the trace's */
	bool has_noise_offset;
	uint64_t asked_to_switch; /* since when each irq_noise has shown that; or 0 */
};

struct history_builder {
	struct history history;
	struct interval_sink sink, call_sink;
	struct cpu_notes *cpus; /* by number */
	struct set_timer *timers;
	uint64_t quota_function; /* the address of sched_cfs_period_timer(), once it has been met */
	struct strmap details, names;
	uint32_t plain_details[WAKE_SOFTIRQ + 1][LEFT_BLOCKED + 1]; /* that have nothing else */
	size_t room;						    /* for more entries */
	struct arena arena;
};

static inline struct task_notes *notes_of(struct history_builder *builder, struct task *task)
{
	return task_data(&builder->sink, task);
}

static inline bool overlaps_window(const struct history *history, uint64_t start, uint64_t end)
{
	return end > history->window.from && start < history->window.to;
}

static inline void count_entry(struct history_builder *builder)
{
	if (unlikely(!builder->room--))
		history_give_up(&builder->history);
}

static inline void see_thread(struct thread *thread, uint64_t from, uint64_t to)
{
	thread->life.from = thread->is_seen ? MIN(thread->life.from, from) : from;
	thread->life.to = MAX(thread->life.to, to);
	thread->is_seen = true;
}

/* history.c */
must_check struct error *thread_of(struct history_builder *builder, struct task *task,
				   struct thread **out);
must_check struct error *thread_of_pid(struct history_builder *builder,
				       const struct stream_state *stream, int32_t pid,
				       struct thread **out);

/* states.c */
must_check struct error *add_running(struct history_builder *builder, const struct interval *run);
must_check struct error *add_sleep(struct history_builder *builder, const struct interval *sleep);
must_check struct error *add_wait(struct history_builder *builder, const struct interval *wait);
must_check struct error *add_birth(struct history_builder *builder, struct thread *thread,
				   uint64_t ts);
must_check struct error *note_migration(struct history_builder *builder,
					const struct scan_event *event);
must_check struct error *intern_detail(struct history_builder *builder,
				       const struct state_detail *detail, uint32_t *index);

/* wakeups.c */
must_check struct error *note_wakeup(struct history_builder *builder,
				     const struct stream_state *stream,
				     const struct scan_event *event);
must_check struct error *note_timer(struct history_builder *builder,
				    const struct stream_state *stream,
				    const struct scan_event *event);
must_check struct error *note_signal(struct history_builder *builder,
				     const struct scan_event *event);
void note_request(struct history_builder *builder, const struct interval *request);
void note_completion(struct cpu_notes *cpu, const struct scan_event *event);
/* A handler or a run has ended on the CPU, so what it did explains no later wake-up. */
void leave_context(struct cpu_notes *cpu);

/* cpus.c */
must_check struct error *add_cpu_run(struct history_builder *builder, uint32_t cpu,
				     struct cpu_run run, uint64_t end);
must_check struct error *add_partial_run(struct history_builder *builder,
					 const struct stream_state *stream,
					 const struct scan_event *event);
must_check struct error *add_handler(struct history_builder *builder,
				     const struct interval *handler);
must_check struct error *add_noise(struct history_builder *builder,
				   const struct stream_state *stream,
				   const struct scan_event *event);
must_check struct error *note_flags(struct history_builder *builder,
				    const struct scan_event *event);
