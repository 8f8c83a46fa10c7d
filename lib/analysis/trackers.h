/* SPDX-License-Identifier: MIT */
/* What the trackers share. Only lib/analysis includes this. */
#pragma once

#include "analysis/analysis.h"

/* The start, at the stream's latest event, of an interval that stays on this CPU. */
static always_inline struct interval_start start_on_cpu(const struct stream_state *stream)
{
	return (struct interval_start){ stream->last_ts, &stream->coverage,
					stream->last_is_selected };
}

/* The start of one whose end may be among the events that any CPU loses. */
static always_inline struct interval_start start_anywhere(const struct stream_state *stream)
{
	return (struct interval_start){ stream->last_ts, &stream->buffer->coverage,
					stream->last_is_selected };
}

static always_inline bool is_hidden(const struct cpu_state *cpu, bool start_is_selected,
				    bool end_is_selected)
{
	return start_is_selected + end_is_selected < cpu->selected_ends_needed;
}

/*
 * Makes the interval from @start to the latest event of @stream. The caller adds what its kind has.
 * It is filled in place, since copying it with wide loads would stall on the narrow stores.
 */
static always_inline void interval_end(struct interval *out, enum interval_kind kind,
				       const struct interval_start *start,
				       const struct stream_state *stream)
{
	uint64_t end = stream->last_ts;
	uint32_t flags = 0;

	if (unlikely(is_hidden(stream->cpu, start->is_selected, stream->last_is_selected)))
		flags |= INTERVAL_HIDDEN;
	if (unlikely(end < start->ts))
		flags |= INTERVAL_UNCERTAIN;
	if (unlikely(!is_whole_since(start->coverage, start->ts))) {
		stream->file->analysis->across_gaps += !flags;
		flags |= INTERVAL_CROSSES_GAP;
	}
	*out = (struct interval){ kind, flags, start->ts, end, end - MIN(start->ts, end), stream };
}

/* An interval from @start whose end was not seen, and which was still open at @until. */
struct interval interval_cut_short(enum interval_kind kind, uint32_t flags,
				   const struct interval_start *start, uint64_t until,
				   const struct stream_state *stream);

static always_inline must_check struct error *emit_end(const struct file_state *file,
						       const struct interval *interval)
{
	for (const struct sink_list *at = file->end_sinks[interval->kind]; at; at = at->next)
		if (likely(!(interval->flags & ~at->sink->accepts)))
			TRY(at->sink->end(at->sink, interval));
	return NULL;
}

/* A begin at the latest event of @stream. It is put together only if a sink wants it. */
#define EMIT_BEGIN(of_stream, of_kind, ...)                                              \
	for (const struct sink_list *at_ = (of_stream)->file->begin_sinks[of_kind]; at_; \
	     at_ = at_->next)                                                            \
	TRY(at_->sink->begin(at_->sink,                                                  \
			     &(struct interval){ of_kind, .stream = (of_stream),         \
						 .start = (of_stream)->last_ts, __VA_ARGS__ }))

/* Ends @open, if it is open, as one whose end was not seen. */
must_check struct error *abandon_interval(enum interval_kind kind, uint32_t flags,
					  struct open_interval *open, struct task *task,
					  const struct stream_state *stream);

/* followed.c */
/* For the buffer of a switch, before the switch is counted. */
must_check struct error *followed_note_buffer(const struct stream_state *stream);
void followed_note_switch(const struct file_state *file, int32_t prev_pid, struct task *next);
void followed_note_birth(const struct stream_state *stream, struct task *child);

/* tasks.c */
#define FIRST_TASK_LIMIT 8192

must_check struct error *task_create(const struct stream_state *stream, int32_t pid,
				     struct task **out);

static always_inline must_check struct error *task_of(const struct stream_state *stream,
						      int32_t pid, struct task **out)
{
	*out = pid ? map_get(&stream->file->tasks_by_pid, (uint32_t)pid) : stream->cpu->idle;
	return likely(*out) ? NULL : task_create(stream, pid, out);
}

/* The task of the stream's latest event, which is mostly that of the event before. */
static always_inline must_check struct error *task_of_event(struct stream_state *stream,
							    struct task **out)
{
	*out = stream->last_task;
	if (likely(*out && (*out)->info.pid == stream->last_pid && !(*out)->is_replaced))
		return NULL;
	TRY(task_of(stream, stream->last_pid, out));
	stream->last_task = *out;
	return NULL;
}

/* For a task's syscall or softirq. */
static always_inline must_check struct error *open_interval_prepare(struct open_interval **open)
{
	if (unlikely(!*open))
		*open = calloc(1, sizeof(**open));
	return likely(*open) ? NULL : error_nomem();
}

/* The pid of *@task has been given to a new one, which takes its place. */
must_check struct error *task_replace(const struct stream_state *stream, struct task **task);
/* For the scan's on_reuse; @context is the analysis. */
must_check struct error *tasks_note_reuse(void *context, size_t trace_index,
					  const struct pid_reuse *reuse);
/* Call it between events, while no task is borrowed. */
must_check struct error *tasks_forget_ended(struct file_state *file);
/* Ends what the tasks still have open. */
must_check struct error *tasks_finish(struct file_state *file);
void tasks_free(struct file_state *file);

/* sched.c */
event_tracker track_switch, track_own_switch, track_waking, track_wakeup, track_first_wakeup,
	track_birth, track_migration;

/* sched-unfinished.c */
/* Ends the run that was under way at the latest event of @stream, before a gap. */
must_check struct error *sched_cut_run(struct stream_state *stream);
must_check struct error *sched_finish(struct file_state *file);

/* irq.c */
event_tracker track_irq_entry, track_irq_exit, track_vector_entry, track_vector_exit,
	track_softirq_entry, track_softirq_exit;
/* Ends the handlers that are open on the CPU of @stream, but for the outermost @depth. */
must_check struct error *irq_abandon(const struct stream_state *stream, uint32_t depth,
				     uint32_t flags);

/* The name of the handler in an event of ROLE_IRQ_NOISE, ROLE_NMI_NOISE or ROLE_SOFTIRQ_NOISE. */
must_check struct error *irq_name_of_noise(struct file_state *file, const struct scan_event *event,
					   struct interned_name **out);

/* syscalls.c */
event_tracker track_syscall_entry, track_named_syscall_entry, track_syscall_exit, track_exec;
/* The task of the stream's latest event has started the task @pid. */
must_check struct error *syscalls_note_birth(struct stream_state *stream, int32_t pid);
/* Whether @task is in a system call that may yet return. */
bool awaits_syscall(const struct task *task);

/* syscall-abi.c */
void abi_learn_from_entry(const struct stream_state *stream, const struct scan_event *event,
			  struct task *task);
/* @of_exit is what the exec returned as; or NULL before that. */
void abi_learn_from_exec(const struct file_state *file, struct task *task,
			 const struct syscall_meaning *of_exit);
/* @task, which may be new, has returned 0 from a call that it was not seen to enter. */
void abi_learn_from_first_exit(const struct file_state *file, struct task *task,
			       const struct syscall_meaning *meaning);

/* cpu-mask.c */
bool task_is_pinned(struct file_state *file, struct task *task);
void pin_note_new_affinity(struct file_state *file, struct task *task);
void pin_note_exec(const struct stream_state *stream, struct task *task);
/* Whether the file may have been recorded with -M, though neither it nor any switch says so. */
bool may_have_unstated_mask(const struct stream_state *stream);
bool may_have_missed_events(const struct stream_state *stream, struct task *task, uint64_t since);
/* Marks @call as uncertain, and counts it. */
void doubt_call(struct interval *call);

/* Whether, since the time @since, @task may have had events on a CPU that was not recorded. */
static always_inline bool call_may_lack_events(const struct stream_state *stream, struct task *task,
					       uint64_t since)
{
	return unlikely(stream->buffer->lacks_cpus || task->calling.roams) &&
	       may_have_missed_events(stream, task, since);
}

/* block.c */
event_tracker track_block_issue, track_block_requeue, track_block_completion;

/* calls.c */
event_tracker track_mark;
bool has_open_calls(const struct task *task);
must_check struct error *calls_abandon(struct task *task, uint32_t flags);
void calls_free(struct task *task);

/* async-spans.c */
must_check struct error *track_async_span(struct stream_state *stream,
					  const struct scan_event *event,
					  const struct decoded_mark *mark);
/* Sets has_async_spans in the tasks whose spans are open, and clears it in the others. */
void async_spans_mark_tasks(struct file_state *file);
must_check struct error *async_spans_finish(struct file_state *file);
void async_spans_free(struct file_state *file);

/* gaps.c */
must_check struct error *gap_finish(struct stream_state *stream);
