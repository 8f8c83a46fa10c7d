/* SPDX-License-Identifier: MIT */
/*
 * Turns a scan's events into intervals (intervals.h). A consumer does this:
 *
 *	analysis_create(scan, &options, &analysis);
 *	analysis_add_sink(&analysis->files[i], &sinks[i]);	(for each file)
 *	while (analysis_next(analysis, &event))
 *		analysis_feed(analysis, &event);
 *	analysis_finish(analysis);
 *
 * analysis_next() follows each stream's position and gaps. analysis_feed() hands the event to the
 * tracker of its role (sched.c, irq.c, syscalls.c, block.c or calls.c), which keeps what is open in
 * the task, the CPU or the file, and calls the sinks when it ends. The state below describes the
 * traced machine as of the latest event. Consumers may read it; only the trackers change it.
 *
 * Every event depends on those before it, so an analysis is for one thread at a time. Its memory
 * grows with the number of living tasks and of names, and not with the length of the trace.
 */
#pragma once

#include "analysis/intervals.h"
#include "analysis/syscall-names.h"
#include "format/task-survey.h"

/* The kernel's priorities below this are real-time, and those below 0 are deadlines. */
#define FIRST_NORMAL_PRIORITY 100
#define NORMAL_PRIORITY 120
/* Only chained handlers nest. */
#define DEEPEST_INTERRUPT 4
#define MOST_OPEN_EXECS 64

/* Whether a stream, or all the streams of a buffer, are known to hold every event just now. */
struct coverage {
	uint32_t open_gaps;
	uint64_t whole_since;
};

static inline bool is_whole_since(const struct coverage *coverage, uint64_t ts)
{
	return coverage && !coverage->open_gaps && ts >= coverage->whole_since;
}

struct interval_start {
	uint64_t ts;
	const struct coverage *coverage; /* that its end depends on; NULL if nothing is open */
	bool is_selected;
} __attribute__((packed)); /* each task has two, and its small fields follow them */

/* An interrupt, a softirq or a system call that is under way. */
struct open_interval {
	struct interval_start start;
	struct interned_name *name;
	uint64_t key; /* that its end must have */
	uint64_t id;
	const struct stream_state *stream; /* of its start, if it is a task's */
};

/* A task as it was at one time. */
struct task_snapshot {
	int32_t pid;
	int16_t priority;
	char name[COMM_SIZE + 1];
};

struct waker {
	uint64_t ts;
	int32_t pid;
	uint16_t cpu;
	uint8_t flags;			     /* TRACE_FLAG_* */
	const struct interned_name *handler; /* of the interrupt that it was in, if that is known */
};

#define UNKNOWN_CPU UINT16_MAX

/* From a wake-up or a preemption until the task runs. */
struct cpu_wait {
	struct interval_start start; /* the last of those events */
	int16_t priority;
	uint16_t moved_to;  /* the CPU of its last migration, or UNKNOWN_CPU */
	bool has_waker;	    /* from sched_waking, for the sched_wakeup that follows */
	bool is_woken;	    /* @start is a wake-up */
	struct waker waker; /* after a preemption, who took its place; or pid -1 */
	const struct cpu_state *queued_on; /* or NULL */
	uint64_t interrupt_time;	   /* that CPU's, at the start */
	uint64_t arrived;		   /* the time of that migration, or 0 */
};

/* Why a task last left its CPU. */
enum leave_reason {
	LEFT_PREEMPTED,
	LEFT_TO_SLEEP,
	LEFT_IDLE, /* a kernel thread that waits for work */
	LEFT_STOPPED,
	LEFT_BLOCKED,
};

/* Whether a task is a 32-bit one on a 64-bit kernel; see syscall-abi.c. */
enum task_width {
	WIDTH_NOT_ASKED, /* of the recorder's survey */
	WIDTH_UNKNOWN,
	WIDTH_HINTED_32, /* it has passed one address of a 32-bit task's */
	WIDTH_32,
	WIDTH_SURVEYED_64,
	WIDTH_64,
};

/* Whether a task can run only on the CPUs that were recorded; see cpu-mask.c. */
enum task_pin {
	PIN_NOT_ASKED,
	PIN_NONE,
	PIN_SET_BY_COMMAND, /* the recorded command has set its affinity, and may exec next */
	PIN_HOLDS,
};

/* What it takes to name a task's calls and to trust them. */
struct calling_state {
	uint8_t width;	 /* enum task_width */
	uint8_t effects; /* enum syscall_effect, of its latest entry */
	uint8_t pin;	 /* enum task_pin */
	bool has_syscalls : 1;
	bool has_execed : 1; /* since its latest entry */
	bool roams : 1;	     /* its calls show that it runs on CPUs that were not recorded */
};

/* One life of a pid. Each CPU has an idle task of its own, with pid 0. */
struct task {
	struct task_snapshot info;
	int32_t tgid; /* as known when the task was first met; see task_tgid() */
	bool has_run;
	uint8_t leave_reason;	    /* enum leave_reason */
	bool is_replaced;	    /* its pid has gone to a new task */
	bool is_followed_child : 1; /* it was born to a task that -F or -P followed with -c */
	bool has_met_others : 1;    /* it has switched with a task not known to be followed */
	bool has_async_spans : 1;   /* as of the last time that tasks were forgotten */
	struct calling_state calling;
	uint32_t runs;		    /* that were not hidden or empty */
	struct interval_start left; /* its latest switch off a CPU, until it runs again */
	uint32_t contradictions;    /* signs that only some of its events were recorded */
	uint64_t ended;		    /* when it exited, or 0 */
	uint64_t unseen_at;	    /* the latest sign that it was on a CPU that is not recorded */
	struct cpu_wait wait;
	/* Each is NULL until it is needed, to keep tasks small. */
	struct open_interval *syscall, *softirq;
	const struct event_type *syscall_entry; /* the latest, until any exit */
	struct call_stack *calls;		/* a list: one for each origin */
};

struct cpu_state {
	uint32_t number;
	bool is_chosen;
	uint8_t selected_ends_needed; /* to show an interval: 1 or 2; 3 if not chosen */
	struct task *idle;
	struct task *current; /* NULL if it is not known */
	struct interval_start since;
	struct stream_state *switch_stream; /* of its latest switch; NULL before the first */
	int32_t prev_pid, next_pid;	    /* of that switch */
	uint64_t switches;
	uint64_t last_idle; /* when it last switched to its idle task */
	bool has_runs;
	uint32_t interrupt_depth;
	struct open_interval interrupts[DEEPEST_INTERRUPT];
	struct open_interval softirq; /* with softirqs_by_cpu */
	uint64_t interrupt_time;      /* in all handlers so far */
};

struct buffer_state {
	struct coverage coverage;
	bool *has_cpu;	 /* by number, below the file's cpu_count: whether it was recorded */
	bool lacks_cpus; /* the file says so, or a task has gone to one that was not */
	/* Set by analysis_finish(). */
	bool has_switches;
	uint64_t last_ts;
	uint64_t end_ts; /* of the recording if the file says, and else last_ts */
};

/* One CPU of one buffer. */
struct stream_state {
	const struct cpu_stream *source;
	struct file_state *file;
	struct buffer_state *buffer;
	struct cpu_state *cpu;
	const struct record *upcoming;
	struct coverage coverage;
	uint64_t events, first_ts, last_ts;
	int32_t last_pid;
	struct task *last_task; /* that a tracker has looked up for this stream; or NULL */
	bool last_is_selected;
	/* Its first event, or the first since a gap. */
	struct interval_start resumed;
	int32_t resumed_pid;
	int64_t lost_in_gap; /* in the one that is open */
	uint64_t gaps, lost;
	bool has_uncounted_loss;
	bool ends_switched_off; /* its last gap is the time after tracing was switched off */
};

struct sink_list {
	struct interval_sink *sink;
	struct sink_list *next;
};

typedef struct error *event_tracker(struct stream_state *stream, const struct scan_event *event);

/* Pids, CPUs and devices mean nothing outside one file. */
struct file_state {
	struct analysis *analysis;
	struct trace *trace;
	struct buffer_state *buffers;
	struct cpu_state **cpus; /* by number; NULL for one with no events */
	uint32_t cpu_count;
	uint32_t loss_id; /* of ROLE_LOSS, or NO_EVENT_ID */

	ARRAY(struct task *) tasks; /* all that have not been forgotten */
	struct map tasks_by_pid;
	size_t task_size;
	size_t task_limit; /* with so many tasks, those that have ended are forgotten */

	/* That of the buffer with the switches, if it lists pids; else NULL. */
	const struct buffer_scope *followed;
	struct map followed_pids; /* those pids, as a set */
	uint64_t switches, broken_switches, wakings, wakeups;
	uint64_t last_hidden_switch; /* when one between the recorder's threads came to light */
	struct interned_names interrupt_names, request_names;
	struct syscall_names syscall_names;
	struct task_survey survey;
	int32_t latest_execs[MOST_OPEN_EXECS]; /* a ring of the pids that entered them */
	uint64_t exec_count;
	const struct syscall_meaning *latest_fork[ABI_COUNT];
	bool has_unsure_fork;	/* by a task that may be a 32-bit one */
	uint64_t doubted_calls; /* that would be exact, but for the CPUs that were not recorded */
	struct block_request *requests;
	struct async_spans *async_spans; /* NULL before the first */
	uint64_t missed_returns;	 /* of probed calls */
	struct map suspended_calls;	 /* by their events' key; see suspended.c */
	bool has_completions, has_graph_entries;
	uint64_t ambiguous_requests; /* completions that fit more than one request */
	uint64_t unfinished_spans;   /* whose id was used again before they ended */
	uint64_t last_ts;	     /* of all its buffers; set by analysis_finish() */

	/* What the sinks have asked for. */
	uint64_t roles;
	bool drops_duplicates;
	event_tracker *trackers[ROLE_COUNT];
	struct sink_list *sinks, *event_sinks[ROLE_COUNT], *mark_sinks[MARK_TYPE_COUNT];
	struct sink_list *begin_sinks[INTERVAL_KIND_COUNT], *end_sinks[INTERVAL_KIND_COUNT];
};

struct analysis_options {
	/* Or NULL. It hides what ends on other CPUs, which the scan must still read. */
	const struct cpu_set *cpus;
	/*
	 * Two instances may record the same event. By default, the first to show a type of event on
	 * a CPU supplies it there, so that nothing counts twice. With this, each instance's calls
	 * and interrupts are paired by themselves, and an event is dropped only if it repeats the
	 * CPU's latest switch or the entry of an interrupt that is under way.
	 */
	bool reads_every_instance;
	/* By default a softirq belongs to its task, since a real-time kernel preempts softirqs. */
	bool softirqs_by_cpu;
	/* Saves time for a consumer that has no use for a call's own and recursive times. */
	bool skips_own_times;
	/* By default, a task whose process is not known gets the one that its "B|PID" names. */
	bool ignores_marker_processes;
};

struct analysis {
	struct scan *scan;
	struct analysis_options options;
	struct file_state *files;     /* one for each of the scan's traces */
	struct stream_state *streams; /* one for each of its timeline's */
	size_t stream_count;
	struct stream_state *latest; /* the stream of the event that was handed out last */
	struct marks *marks;
	struct index_map suppliers; /* by event type: the buffer that supplies it on each CPU */
	struct arena arena;
	uint64_t last_id;

	bool has_span;
	struct time_window span; /* of all events; its end is set by analysis_finish() */
	uint64_t across_gaps;	 /* intervals that would be exact, but for a gap */
	uint64_t duplicates;	 /* events that another instance supplies */
	uint64_t over_limits;	 /* intervals that a limit had no room for */
};

/* @scan has been started, has handed out no event, and must outlive the analysis. */
must_check struct error *analysis_create(struct scan *scan, const struct analysis_options *options,
					 struct analysis **out);
void analysis_free(struct analysis *analysis);
DEFINE_SCOPED(analysis, analysis_free);

/* Call before the first event. @sink is borrowed. */
must_check struct error *analysis_add_sink(struct file_state *file, struct interval_sink *sink);
/*
 * Hands more to a sink that was added, from the next event on, for one that seldom needs it: the
 * ends of @kinds, which are among its own, and the events of @roles.
 */
must_check struct error *analysis_subscribe(struct file_state *file, struct interval_sink *sink,
					    uint32_t kinds, uint64_t roles);

/* For the next two functions. A gap's failure ends the scan. */
bool gap_begin(struct stream_state *stream);
bool stream_resume(struct stream_state *stream, const struct scan_event *event);
must_check struct error *analysis_prepare_feed(struct stream_state *stream,
					       const struct scan_event *event, bool *is_duplicate);

static always_inline bool gap_follows(const struct stream_state *stream)
{
	const struct file_state *file = stream->file;

	return unlikely(stream->upcoming->lost) ||
	       (unlikely(file->loss_id != NO_EVENT_ID) &&
		trace_common_fields(file->trace, stream->upcoming).id == file->loss_id);
}

/* As scan_next(). Once it has returned false, call analysis_finish(), which tells of a failure. */
static always_inline must_check bool analysis_next(struct analysis *analysis,
						   struct scan_event *event)
{
	bool has_event = scan_next(analysis->scan, event);
	struct stream_state *stream = analysis->latest;

	/* Only now has that stream moved on to its next record. */
	if (likely(stream) && gap_follows(stream) && !gap_begin(stream))
		return false;
	if (unlikely(!has_event))
		return false;
	stream = analysis->latest = &analysis->streams[event->stream->index];
	if (unlikely(!stream->resumed.coverage) && !stream_resume(stream, event))
		return false;
	/* A recorder may add its remarks long after tracing stopped, so they extend no interval. */
	if (stream->events++ &&
	    unlikely(event->type->role == ROLE_TRIGGER || event->type->role == ROLE_NOTE))
		return true;
	stream->last_ts = event->record.ts;
	stream->last_pid = event->pid;
	stream->last_is_selected = event->is_selected;
	return true;
}

/*
 * Pairs the event that analysis_next() has just handed out. Feed hidden events too, so that no
 * interval gets a wrong end; or else they count as not recorded.
 */
static always_inline must_check struct error *analysis_feed(struct analysis *analysis,
							    const struct scan_event *event)
{
	struct stream_state *stream = analysis->latest;
	struct file_state *file = stream->file;
	enum event_role role = event->type->role;

	if (!(file->roles & ROLE_BIT(role)))
		return NULL;
	if (unlikely(file->drops_duplicates || file->tasks.count >= file->task_limit)) {
		bool is_duplicate = false;

		TRY(analysis_prepare_feed(stream, event, &is_duplicate));
		if (is_duplicate)
			return NULL;
	}
	if (likely(file->trackers[role]))
		TRY(file->trackers[role](stream, event));
	for (const struct sink_list *at = file->event_sinks[role]; at; at = at->next)
		TRY(at->sink->event(at->sink, stream, event));
	return NULL;
}

/* Tells the sinks of all that is still open. */
must_check struct error *analysis_finish(struct analysis *analysis);

/* Whether there are gaps, and each is the time after tracing was switched off. */
bool lacks_only_its_end(const struct analysis *analysis);

static inline void *task_data(const struct interval_sink *sink, struct task *task)
{
	return (char *)task + sink->task_data_offset;
}

/* Whether, since @ts, @task has shown signs of having been on a CPU that was not recorded. */
static inline bool task_may_have_run_unseen(const struct task *task, uint64_t ts)
{
	return unlikely(task->unseen_at) && task->unseen_at >= ts;
}

/* "virtio1" for the interrupt "irq 27 virtio1". */
const char *interrupt_bare_name(const struct interned_name *name);

/* The id and the name of the Python call that @task is running. 0, and no name, if there is none.
 */
uint64_t innermost_python_call(const struct task *task, const struct interned_name **name);

/* The task that has @pid now, or what the file's list of names says of it. */
struct task_snapshot task_identify(const struct file_state *file, int32_t pid);
/* The id of @task's process, or 0 if the trace has not told it so far. */
int32_t task_tgid(const struct file_state *file, const struct task *task);
/* Frees the index of tasks by pid, after analysis_finish(). file->tasks stays. */
void tasks_drop_index(struct file_state *file);
/* Whether @task is named like a thread of flyrec or of trace-cmd. */
bool has_recorders_name(const struct task_snapshot *task);
bool is_kernel_thread(const char *name);
/* Whether the recording followed only some tasks, as with -P or -F. */
bool traces_only_some_tasks(const struct file_state *file);
/* In such a recording, whether @task shows up only where it meets one that was followed. */
bool task_is_partly_traced(const struct file_state *file, const struct task *task);
