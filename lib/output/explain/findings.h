/* SPDX-License-Identifier: MIT */
/*
 * What the files of lib/output/explain share. An explanation is made in this order:
 *
 *  1. command-life.c finds the command's times. After an interrupt, all reading stops there.
 *     subject.c and calls.c read the trace for what is to be explained, and for its time.
 *  2. explain.c reads it again into a history of that time, from which threads.c picks the thread.
 *  3. The thread's critical path is found, and cause.c adds its steps up by cause.
 *  4. calls.c, open-calls.c and hot-functions.c read that time again, for its calls and samples.
 *  5. notes.c says what the trace lacks.
 *
 * A latency tracer's text has no events, so latency-text.c makes its path in place of 1 to 4.
 */
#pragma once

#include "analysis/path/path.h"
#include "analysis/profile.h"
#include "analysis/turn.h"
#include "output/explain/explain.h"

enum subject_type {
	SUBJECT_NONE,
	SUBJECT_INTERVAL, /* a span, a call, an interrupt or a request */
	SUBJECT_TASK,
	SUBJECT_COMMAND,
	SUBJECT_WAIT, /* for a CPU */
	SUBJECT_TIMERLAT,
	SUBJECT_CYCLICTEST,
	SUBJECT_OSNOISE,
	SUBJECT_PERIOD,	 /* the worst noise in a period of osnoise or hwlat, whose time is not known
			  */
	SUBJECT_SECTION, /* irqsoff's or preemptoff's worst case */
	SUBJECT_WAKEUP,	 /* a wakeup tracer's */
	SUBJECT_TYPE_COUNT
};

struct subject {
	enum subject_type type;
	size_t file;
	int32_t pid; /* 0 if it has no task, or that is still to be chosen */
	uint32_t cpu;
	struct time_window window;
	const char *name; /* not trusted; NULL for a task's */

	/* Of an interval. */
	enum interval_kind kind;
	bool is_unfinished;
	bool is_only_its_sleep;	  /* of a system call that has no events */
	bool is_cut;		  /* by --from or --to */
	uint64_t count;		  /* of those that it was chosen from */
	uint64_t median;	  /* of their durations */
	uint64_t longer_unsure;	  /* how many seem longer, but cross a gap */
	struct time_window whole; /* before it was cut */
	int32_t begin_pid;	  /* not pid, if an asynchronous span ended on another thread */
	const char *values;	  /* of a span, as in analysis/span-values.h; or NULL */

	/* Of timerlat. */
	uint64_t fired;
	int32_t interrupted_pid;

	uint64_t figure;    /* in cyclictest's mark */
	bool may_be_longer; /* of a task: it may have begun or ended outside the window */
};

struct flight_trigger {
	const char *text; /* not trusted; NULL if the file has none */
	size_t file;
	uint64_t ts;
	uint32_t cpu;
	int32_t pid;
};

/* All zeroes if no file tells it. */
struct command_life {
	const struct trace_file *file;
	struct time_window window;
	bool is_unfinished;  /* it still ran at the window's end */
	bool is_interrupted; /* a signal came just after that */
};

/* One reading of the traces. All zeroes, then pass_start(). */
struct pass {
	struct timeline *timeline;
	struct scan scan;
	struct analysis *analysis;
};

/* The steps of one kind that have one culprit. */
struct path_part {
	uint64_t total;
	const struct path_step *largest;
};

/* How the time of a real-time spike is split. */
enum spike_part {
	SPIKE_TIMER_LATE,
	SPIKE_INTERRUPTS,
	SPIKE_PREEMPTION_OFF,
	SPIKE_OTHER_TASKS,
	SPIKE_THROTTLED,
	SPIKE_RUNNING,
	SPIKE_UNKNOWN,
	SPIKE_PART_COUNT
};

struct thread_times {
	const struct thread *thread;
	uint64_t states[THREAD_STATE_COUNT];
};

/* The calls of one name within the subject. */
struct inner_call {
	const char *name;
	enum interval_kind kind;
	uint64_t count, own;
	uint64_t open; /* how many had not ended */
};

#define OPEN_CALL_FRAMES 12

/* The innermost open call of a thread, or of those of its tasks that are in the same place. */
struct open_call {
	const struct thread *thread;
	enum interval_kind kind;
	uint64_t count, longest;
	bool is_in_task; /* an asyncio task or a greenlet; or it is an asynchronous span */
	const char *stack[OPEN_CALL_FRAMES]; /* its name, then its callers', then NULLs */
};

/* Whose samples a profile has. Each has only those that were taken on the path. */
enum profile_scope {
	PROFILE_OF_PATH,
	PROFILE_OF_SUBJECT, /* its thread's own */
	PROFILE_OF_CAUSE,
	PROFILE_SCOPE_COUNT
};

#define MOST_FUNCTIONS_SHOWN 5
/* The calls of one name that the subject awaited, directly or through others. */
struct awaited_call {
	const char *name;
	uint64_t count, suspended;
};

#define MOST_THREADS_SHOWN 5
#define MOST_CALLS_SHOWN 5

struct explanation {
	struct explain_options options;
	struct trace *const *traces;
	size_t trace_count;
	struct arena arena;

	struct command_life command;
	struct flight_trigger trigger;
	struct subject subject;
	const char *slowest_span; /* in the file, if the subject is not one; or NULL */
	struct pass pass;	  /* that made the history, and owns its names */
	struct history *history;  /* NULL for a latency tracer's text */
	struct stack_tree text_stacks;
	struct spike spike;

	const struct thread *thread;
	const struct thread *passed_over; /* that only slept while this one worked; or NULL */
	bool stands_for_command;	  /* which has no events */
	size_t namesakes;		  /* the other tasks that --task names */
	uint64_t states[THREAD_STATE_COUNT];
	struct path path;
	ARRAY(struct path_part) parts; /* the largest first */
	struct path_part cause;
	bool is_contention;	/* the cause is preemption by many tasks */
	struct path_part delay; /* the largest, if the cause is only a sleep; else all zeroes */
	bool is_inversion;
	uint64_t spike_parts[SPIKE_PART_COUNT];

	const bool *is_member; /* by a thread's index; NULL unless it is about a group */
	size_t member_count;   /* the threads of the process or the command */
	ARRAY(struct thread_times) members; /* those that were delayed most */
	ARRAY(struct inner_call) inner_calls;
	ARRAY(struct open_call) open_calls; /* the threads' own first */
	uint64_t suspended; /* of a coroutine or a greenlet; 0 unless that is much of its time */
	ARRAY(struct awaited_call) awaited; /* each within the one before */
	struct inner_call meanwhile; /* what its thread ran most in that time; it has no count */
	uint64_t loop_held;	     /* after awaited tasks had ended; 0 unless that is much */
	const char *loop_holder;     /* the call that held it longest at a time */
	struct profile profiles[PROFILE_SCOPE_COUNT];
	bool is_whole;
	ARRAY(const char *) notes;
};

static inline uint64_t window_length(struct time_window window)
{
	return window.to - window.from;
}

static inline const struct trace *subject_trace(const struct explanation *e)
{
	return e->traces[e->subject.file];
}

static inline bool counts_seconds(const struct explanation *e)
{
	return subject_trace(e)->correction.in_seconds;
}

/* Whether the subject is all of a task's time, so that its own running is no cause. */
static inline bool is_about_task(const struct explanation *e)
{
	return e->subject.type == SUBJECT_TASK || e->subject.type == SUBJECT_COMMAND;
}

static inline bool is_of_other_process(const struct explanation *e, const struct thread *thread)
{
	return thread->tgid && e->thread->tgid && thread->tgid != e->thread->tgid;
}

static inline bool is_spike(const struct explanation *e)
{
	return e->spike.type != SPIKE_NONE || e->subject.type == SUBJECT_WAKEUP;
}

/* Whether the command of the subject's file still ran when the recording ended. */
static inline bool command_runs_on(const struct explanation *e)
{
	return e->command.is_unfinished && e->command.file == subject_trace(e)->file;
}

static inline bool is_cut_by_interrupt(const struct explanation *e)
{
	return e->command.is_interrupted && e->subject.is_unfinished &&
	       e->subject.window.to == e->command.window.to;
}

/* command-life.c */
must_check struct error *find_command_life(struct explanation *e, bool stops_at_interrupt);
/* For a task or a command: extends its window as far as it is known to have lasted. */
void settle_task_window(struct explanation *e);

/* pass.c */
/* Then add the sinks. It reads nothing after an interrupt, when programs unwind and clean up. */
must_check struct error *pass_start(struct pass *pass, const struct explanation *e,
				    struct time_window window);
/* Gives each file a copy of @model, whose callbacks get @owner from sink_owner(). */
must_check struct error *pass_add_sinks(struct pass *pass, const struct interval_sink *model,
					void *owner);
void *sink_owner(struct interval_sink *sink);
/* Calls @before and @after, which may be NULL, around the analysis of each event. */
must_check struct error *pass_run(struct pass *pass, event_reader *before, event_reader *after,
				  void *context);
void pass_release(struct pass *pass);
#define auto_pass __attribute__((cleanup(pass_release)))

/* explain.c: replaces e->pass, which will read until @read_until, and e->history. */
must_check struct error *start_history(struct explanation *e, struct time_window window,
				       uint64_t read_until, size_t limit);

/*
 * subject.c: the trigger and the spike that the file is about. If it finds neither, it may leave
 * the first file's history, which saves reading the file again.
 */
must_check struct error *find_default_subject(struct explanation *e);

/* calls.c */
must_check struct error *find_slowest_interval(struct explanation *e);
must_check struct error *take_interval(struct explanation *e, const struct interval *interval,
				       struct subject *out);
must_check struct error *find_inner_calls(struct explanation *e);
/* With its module, if it has one. */
void put_full_name(const struct interned_name *name, struct buf *out);
/* The entry of @by_name for @name, which is made at its first use. */
must_check struct error *find_inner_call(struct explanation *e, struct map *by_name,
					 const struct interned_name *name, enum interval_kind kind,
					 struct inner_call **out);

/* awaits.c */
struct awaits;

bool subject_may_await(const struct explanation *e);
/* Adds a sink to @analysis, which must read from the trace's start. Free *@out on failure too. */
must_check struct error *awaits_create(struct explanation *e, struct analysis *analysis,
				       struct awaits **out);
void awaits_free(struct awaits *awaits);
DEFINE_SCOPED(awaits, awaits_free);
/* Whether the Python call or span is the subject's. For the end callback of a sink that was added
 * earlier.
 */
bool awaits_include(const struct awaits *awaits, const struct interval *call);
must_check struct error *awaits_finish(struct awaits *awaits);

/* task-spans.c. It is used as awaits.c is, for a subject whose awaits are not followed. */
struct task_spans;

must_check struct error *task_spans_create(struct explanation *e, struct analysis *analysis,
					   struct task_spans **out);
void task_spans_free(struct task_spans *spans);
DEFINE_SCOPED(task_spans, task_spans_free);
bool task_spans_include(const struct task_spans *spans, const struct interval *span);
/* Corrects the own times in @by_name, which find_inner_call() has filled. */
void task_spans_remove_overlaps(const struct task_spans *spans, const struct map *by_name);

/* open-calls.c. Both are for a task or a command. */
/* Makes the subject unfinished, and as long as the trace, if it has calls open at the end. */
void extend_to_open_calls(struct explanation *e);
must_check struct error *find_open_calls(struct explanation *e);

/* hot-functions.c */
must_check struct error *find_hot_functions(struct explanation *e);
/* By their own time, from rank 0. NULL after the last that is shown. */
const struct hot_function *hottest_function(const struct profile *profile, size_t rank);

/* span-values.c */
must_check struct error *find_span_values(struct explanation *e);

/* threads.c. Each leaves e->thread NULL if the history has none that fits. */
must_check struct error *choose_task(struct explanation *e);
must_check struct error *choose_command(struct explanation *e);
void choose_longest_wait(struct explanation *e);
/* For a command with no events, such as a shell: the process that hangs, or the longest-lived. */
must_check struct error *choose_commands_program(struct explanation *e);
/* Once the cause is found: if it is such a sleep as threads.c describes, picks another thread. */
must_check struct error *pass_over_sleeper(struct explanation *e, bool *has_passed);
/* Whether @text, from --task, is @task's name or pid, or the id of its process. */
bool names_task(const char *text, const struct task_snapshot *task, int32_t tgid);
must_check struct error *no_such_task(const struct explanation *e);

/* latency-text.c */
must_check struct error *read_latency_text(struct explanation *e);

/* cause.c. It replaces what an earlier call has found. */
must_check struct error *find_cause(struct explanation *e);
/* In JSON, and so a stable interface. */
const char *cause_kind_of(const struct path_step *step);
/* The task or the interrupt that @step is put down to. Not trusted. */
const char *culprit_of(const struct path_step *step);

/* notes.c */
must_check struct error *add_explanation_notes(struct explanation *e);
