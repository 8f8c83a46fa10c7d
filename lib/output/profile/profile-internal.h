/* SPDX-License-Identifier: MIT */
/*
 * A profile has blocks, such as a task's. A block has a row for each kind and value, as in
 * "sys_enter:59", and a row has a timing for each stack that its events had.
 *
 *	profile.c	reads the events, and counts those that begin or end nothing
 *	timings.c	takes the analysis's intervals, and the stacks of their first events
 *	hooks.c		pairs the events of hooks, which the analysis does not know
 *	rows.c		keeps the blocks, rows and stacks, within limits
 *	put-*.c		print them
 */
#pragma once

#include "analysis/analysis.h"
#include "base/strmap.h"
#include "output/profile/profile.h"

/* Past the first, an event that is only counted gets no row for a new value. */
#define MAX_COUNTED_ROWS 1000000
#define MAX_ROWS 1500000
/* With the one that times from softirq_raise. */
#define MAX_FILE_HOOKS (2 * MAX_HOOKS + 1)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Of what is only counted, all but the count is 0. */
struct timing {
	uint64_t count, total;
	uint64_t max, min;
	uint64_t max_ts, min_ts;
};

static always_inline void timing_merge(struct timing *into, const struct timing *from)
{
	if (unlikely(from->max > into->max || !into->count)) {
		into->max = from->max;
		into->max_ts = from->max_ts;
	}
	if (unlikely(from->min < into->min || !into->count)) {
		into->min = from->min;
		into->min_ts = from->min_ts;
	}
	into->count += from->count;
	into->total += from->total;
}

static always_inline void timing_add(struct timing *timing, uint64_t duration, uint64_t ts)
{
	timing_merge(timing, &(struct timing){ 1, duration, duration, duration, ts, ts });
}

/* How a row's value is printed. The first three also come first in a block. */
enum value_form {
	FORM_STATE, /* the bits that a task left its CPU with, or STATE_PREEMPTED */
	FORM_OWN_PID,
	FORM_FUNCTION,
	FORM_HEX,
	FORM_SYSCALL,
	FORM_SOFTIRQ,
	FORM_OTHER, /* the one row for all the values that had no room */
};

#define STATE_PREEMPTED (UINT64_C(1) << 32)

struct row_kind {
	const char *name;
	enum value_form form;
	bool is_timed;
	uint32_t event_id;
	uint32_t serial; /* tells apart the kinds of one event */
};

/* The addresses of a kernel_stack event, the innermost first. Equal stacks are one. */
struct call_chain {
	uint32_t index, depth;
	uint64_t addresses[];
};

/* The stack of an event that began something. */
struct start_stack {
	const struct call_chain *chain; /* NULL if it had none */
	uint64_t ts;			/* of the stack, which trace-cmd shows */
	uint64_t event_ts;
};

struct row_stack {
	struct row_stack *next;
	const struct call_chain *chain;
	struct timing timing;
};

/* A row with no count is not printed. */
struct row {
	struct row_key {
		struct block *block;
		const struct row_kind *kind;
		uint64_t value;
	} key;
	struct row_extras *extras; /* NULL for most */
	struct row *next;
	/* Rows that are only counted may be very many, so they end after the count. */
	struct timing timing;
};

#define COUNTED_ROW_SIZE offsetof(struct row, timing.total)

struct row_extras {
	uint32_t index;
	struct row_stack *stacks;
	struct open_starts *open; /* of a hook; NULL before the first */
};

static inline const struct row_stack *stacks_of(const struct row *row)
{
	return row->extras ? row->extras->stacks : NULL;
}

enum block_type {
	BLOCK_GLOBAL,
	BLOCK_CPU,
	BLOCK_GROUP,
	BLOCK_TASK
}; /* in the printed order */

/* A task's is for one life of its pid. All the CPUs' idle tasks share one. */
struct block {
	enum block_type type;
	int32_t number; /* a pid, or a CPU */
	uint32_t serial;
	struct row *rows;
	char name[COMM_SIZE + 1];
	enum name_source {
		NAME_UNKNOWN,
		NAME_OF_LIST,
		NAME_OF_SWITCH
	} name_source; /* best last */
	bool has_ended;
	bool is_partly_traced; /* some of its switches are missing, so its waits are not printed */
	uint64_t left_state;   /* of its latest switch off a CPU */
	struct start_stack left, woken, syscall;
};

/* What an event means to the profile, besides being counted or hooked. */
enum event_use {
	USE_NONE,
	USE_SWITCH,
	USE_WAKEUP,
	USE_FORK,
	USE_SYSCALL_ENTRY,
	USE_ENTRY,    /* of an interval that has an id */
	USE_FUNCTION, /* a call in the function tracer */
	USE_STACK,
};

/* The hooks that one type of event starts, or ends. */
struct hook_list {
	struct file_hook *items[MAX_FILE_HOOKS];
	size_t count;
};

/* What is done with the events of one type. */
struct type_plan {
	enum event_use use;
	bool is_fed; /* to the analysis */
	bool is_counted;
	bool is_call;			  /* a function tracer wrote it */
	struct row_kind kind, other_kind; /* of its counts */
	struct event_field key;		  /* they are counted by its value */
	struct hook_list *starts, *ends;  /* both NULL if it has no hook */
};

/* An event that a stack may yet follow. */
struct noted_event {
	const struct type_plan *plan; /* NULL if there is none */
	uint64_t ts;
	int32_t pid;
	union {
		int32_t woken_pid;    /* for USE_WAKEUP */
		uint64_t interval_id; /* for USE_ENTRY */
		uint64_t caller;      /* for USE_FUNCTION */
	};
	struct row *counted; /* or NULL */
};

/* One CPU of one buffer. */
struct lane {
	struct file_profile *file;
	struct block *task;	  /* of its latest event; or NULL */
	struct noted_event event; /* the latest, apart from the function tracers' */
	struct noted_event call;  /* the latest of those, if it came after that */
	struct row **hooked; /* by place in the latest plan->starts; NULL until a hook needs it */
};

struct cpu_profile {
	struct block *block;		 /* or NULL */
	struct interval_start idle_left; /* until the idle task is back */
	struct start_stack idle_stack;
};

struct file_hook {
	struct bound_hook bound;
	struct row_kind kind;
	bool is_softirq_raise;
};

struct file_profile {
	struct interval_sink sink;
	struct task_profile *profile;
	struct file_state *state;
	int input; /* its file's place on the command line; a file has a trace for each boot */
	ARRAY(struct block *) blocks; /* in the printed order, once it is finished */
	struct map tasks;	      /* the blocks of those that have each pid now */
	struct block *global;	      /* or NULL */
	struct cpu_profile *cpus;     /* by number */

	struct row_kind switches, wakeups, functions, interrupts, softirqs, syscalls;
	struct task_states states;
	struct file_hook hooks[MAX_FILE_HOOKS];
	size_t hook_count;

	struct strmap chains;	 /* by the bytes of their events */
	struct map entry_stacks; /* of struct start_stack, by the ids of open intervals */
};

struct task_profile {
	struct task_profile_options options;
	struct analysis *analysis;
	struct file_profile *files;
	struct lane *lanes;		/* by stream */
	struct index_map plans;		/* by type */
	const struct scan_event *event; /* that the analysis is being fed */
	bool *tasks_found;		/* by place in options.tasks */
	uint32_t serials;

	struct map rows;       /* by row_hash(); or after a collision, by the next free number */
	struct map row_stacks; /* by the indexes of the row's extras and the chain */
	size_t chains_size;
	uint32_t chain_count, extras_count;
	size_t open_starts;
	struct open_starts *newest_open; /* all are linked, to be freed */
	struct arena arena;

	uint64_t across_gaps; /* apart from the analysis's own */
	uint64_t over_limits;
	bool lacks_stacks, has_other_rows; /* for want of room */
};

/* rows.c */
struct row_kind row_kind_of(struct task_profile *profile, const struct event_format *format,
			    enum value_form form, bool is_timed);

must_check struct error *task_block_add(struct file_profile *file, int32_t pid, struct block **out);

static always_inline must_check struct error *task_block(struct file_profile *file, int32_t pid,
							 struct block **out)
{
	*out = map_get(&file->tasks, (uint32_t)pid);
	return likely(*out) ? NULL : task_block_add(file, pid, out);
}

/* The same for the task of @lane's latest event, which is mostly that of the event before. */
static always_inline must_check struct error *lane_block(struct lane *lane, int32_t pid,
							 struct block **out)
{
	if (unlikely(!lane->task || lane->task->number != pid))
		TRY(task_block(lane->file, pid, &lane->task));
	*out = lane->task;
	return NULL;
}

must_check struct error *cpu_block(struct file_profile *file, uint32_t cpu, struct block **out);
must_check struct error *global_block(struct file_profile *file, struct block **out);
/* Gives it the name that the trace now lists for its pid, unless it has a better one. */
void task_block_take_listed_name(const struct file_profile *file, struct block *block);
/* Its pid goes to a new task. */
void task_block_retire(struct file_profile *file, struct block *block);
/* Empties the tasks that are not wanted, makes any groups, and sorts the blocks. */
must_check struct error *blocks_arrange(struct file_profile *file);

/* The keys of one block and kind never collide, and a file cannot foresee those addresses. */
static always_inline uint64_t row_hash(struct row_key key)
{
	return key.value +
	       ((uintptr_t)key.block * GOLDEN_RATIO + (uintptr_t)key.kind) * GOLDEN_RATIO;
}

static always_inline bool row_has_key(const struct row *row, struct row_key key)
{
	return row->key.block == key.block && row->key.kind == key.kind &&
	       row->key.value == key.value;
}

/* For find_row(). */
must_check struct error *look_up_row(struct task_profile *profile, struct row_key key,
				     struct row **out);

/* Makes it if it is new. *@out is NULL past a limit. */
static always_inline must_check struct error *find_row(struct task_profile *profile,
						       struct row_key key, struct row **out)
{
	*out = map_get(&profile->rows, row_hash(key));
	return likely(*out && row_has_key(*out, key)) ? NULL : look_up_row(profile, key, out);
}

/* Makes row->extras, unless it has them. */
must_check struct error *row_need_extras(struct task_profile *profile, struct row *row);

/* The stack in @event. *@out is NULL if it is empty, or if there is no room for it. */
must_check struct error *intern_chain(struct file_profile *file, const struct scan_event *event,
				      const struct call_chain **out);
must_check struct error *row_add_stack(struct task_profile *profile, struct row *row,
				       const struct call_chain *chain, const struct timing *timing);

/* Adds the time from @start to @end. @stack, which may be NULL, counts if it is that start's. */
static always_inline must_check struct error *add_time(struct task_profile *profile,
						       struct row_key key, uint64_t start,
						       uint64_t end,
						       const struct start_stack *stack)
{
	uint64_t time = end - MIN(start, end);
	struct row *row;

	TRY(find_row(profile, key, &row));
	if (unlikely(!row))
		return NULL;
	timing_add(&row->timing, time, end);
	if (likely(!stack || !stack->chain) || stack->event_ts != start)
		return NULL;
	return row_add_stack(profile, row, stack->chain,
			     &(struct timing){ 1, time, time, time, stack->ts, stack->ts });
}

/* timings.c */
must_check struct error *timings_start(struct file_profile *file);
/* Sets the use of @type's events, and whether they are fed and counted. */
void timings_plan(struct file_profile *file, const struct event_type *type, struct type_plan *plan);
/* After the analysis has been fed @event. */
must_check struct error *timings_note_switch(struct lane *lane, const struct stream_state *stream,
					     const struct scan_event *event);
/* Before that. */
void timings_note_fork(struct file_profile *file, const struct scan_event *event);
/* @stack is that of @owner. */
must_check struct error *timings_keep_stack(struct file_profile *file,
					    const struct stream_state *stream,
					    const struct noted_event *owner,
					    const struct start_stack *stack);
/* After analysis_finish(). */
void timings_finish(struct file_profile *file);
void timings_release(struct file_profile *file);

/* hooks.c */
must_check struct error *hooks_start(struct task_profile *profile);
must_check struct error *hooks_plan(struct file_profile *file, const struct event_type *type,
				    struct type_plan *plan);
must_check struct error *hooks_follow(struct lane *lane, const struct type_plan *plan,
				      const struct stream_state *stream,
				      const struct scan_event *event);
void hooks_keep_stack(const struct lane *lane, const struct type_plan *plan,
		      const struct stream_state *stream, const struct start_stack *stack);
void hooks_release(struct task_profile *profile);

/* put-text.c and put-stacks.c */
struct profile_printer {
	const struct text_output *output;
	struct buf text;
	struct trace *trace;
	bool nanoseconds;
	bool has_cut_stacks;
};

/* Writes the text out if there is much of it. */
must_check struct error *printer_drain(struct profile_printer *printer);
/* Appends "VALUE(ts:SECONDS)" after @label. */
void put_extreme(struct profile_printer *printer, const char *label, uint64_t value, uint64_t ts);
must_check struct error *put_row_stacks(struct profile_printer *printer, const struct row *row);
