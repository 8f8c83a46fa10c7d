// SPDX-License-Identifier: MIT
/*
 * Off-CPU time, with a row for each name of a task and kernel stack. User frames are only
 * addresses, which differ from run to run, so they are left to the flame graph.
 */
#include <fnmatch.h>

#include "analysis/off-cpu.h"
#include "format/soft-names.h"
#include "output/summary/importance.h"

#define MAX_ROWS 16384
#define MAX_NAME_TEXT 256
#define MAX_STACK_TEXT 4096

struct stack_row {
	const char *name, *stack;
	char task[COMM_SIZE + 1];
	struct off_cpu_time time;
	double weight;
};

struct off_cpu_stacks {
	struct section section;
	struct off_cpu *off_cpu;
	struct strmap by_key; /* the name, a NUL and the stack */
	ARRAY(struct stack_row *) rows;
	struct buf key;
};

/* The frames that are shown are the kernel's, or with none, the user's. NULL after the last. */
static const struct stack_node *outer_frame(const struct stack_node *frame)
{
	const struct stack_node *outer = frame->parent;

	return outer->name && outer->is_kernel == frame->is_kernel ? outer : NULL;
}

/* "read", if the stack has "__x64_sys_read" or, after a tail call, only "ksys_read"; or NULL. */
static const char *syscall_in(const struct stack_node *stack)
{
	const char *name = NULL;

	for (const struct stack_node *frame = stack; frame; frame = outer_frame(frame)) {
		const char *text = frame->name->text;

		if (!fnmatch("_*_sys_*", text, 0) || !fnmatch("ksys_*", text, 0))
			name = strstr(text, "sys_") + strlen("sys_");
	}
	return name;
}

/* Many sleeps end in some form of schedule(), which does not say what they are for. */
static const char *waiter_in(const struct stack_node *stack)
{
	for (const struct stack_node *frame = stack; frame; frame = outer_frame(frame))
		if (!strstr(frame->name->text, "schedule"))
			return frame->name->text;
	return stack->name->text;
}

/* "postgres: pipe_read in read" */
static void put_row_name(const struct task *task, const struct off_cpu_time *time, struct buf *out)
{
	const char *syscall = syscall_in(time->stack);

	buf_printf(out, "%s: %.*s", task->info.name, MAX_NAME_TEXT,
		   time->was_preempted ? "preempted" : waiter_in(time->stack));
	if (syscall)
		buf_printf(out, " in %.*s", MAX_NAME_TEXT, syscall);
}

static bool is_of_kernel_thread(const struct stack_node *stack)
{
	for (const struct stack_node *frame = stack; frame; frame = outer_frame(frame))
		if (!strcmp(frame->name->text, "kthread"))
			return true;
	return false;
}

static void make_key(const struct task *task, const struct off_cpu_time *time, struct buf *key)
{
	key->len = 0;
	put_row_name(task, time, key);
	buf_putc(key, '\0');
	for (const struct stack_node *frame = time->stack; frame; frame = outer_frame(frame)) {
		buf_puts(key, frame == time->stack ? "" : FRAME_JOINT);
		if (key->len + frame->name->len > MAX_STACK_TEXT) {
			buf_puts(key, "...");
			break;
		}
		buf_puts(key, frame->name->text);
	}
}

/* *@out is NULL if there is no room for another. */
static struct error *find_row(struct off_cpu_stacks *self, struct stack_row **out)
{
	struct arena *arena = &self->section.summary->arena;
	const struct buf *key = &self->key;

	TRY(buf_check(key));
	*out = strmap_get(&self->by_key, key->data, key->len);
	if (*out || self->rows.count == MAX_ROWS)
		return NULL;

	const char *name = arena_string(arena, key->data, key->len);

	*out = name ? arena_alloc(arena, sizeof(**out)) : NULL;
	if (!*out)
		return error_nomem();
	**out = (struct stack_row){ name, name + strlen(name) + 1 };
	TRY(array_append(&self->rows, *out));
	return strmap_add(&self->by_key, name, key->len, *out);
}

static struct error *add_time(void *context, const struct task *task,
			      const struct off_cpu_time *time)
{
	struct off_cpu_stacks *self = context;
	struct summary *summary = self->section.summary;
	struct stack_row *row;

	if (!is_wanted_task(&self->section, task) ||
	    (!summary->options.task && is_recorders_thread(self->section.file, &task->info)))
		return NULL;
	if (summary->options.wants_pictures)
		TRY(off_cpu_add_to_tree(stacks_tree(summary->stacks, STACKS_OFF_CPU), task, time));
	make_key(task, time, &self->key);
	TRY(find_row(self, &row));
	if (!row) {
		summary->over_limits += time->count;
		return NULL;
	}
	memcpy(row->task, task->info.name, sizeof(row->task));
	row->time.count += time->count;
	row->time.total += time->total;
	if (time->max >= row->time.max) {
		row->time.max = time->max;
		row->time.max_ended = time->max_ended;
	}
	/* A kernel thread that sleeps is waiting for work, and holds nothing up. */
	row->weight += time_importance(
		&task->info, time->total - (is_of_kernel_thread(time->stack) ? time->asleep : 0));
	return NULL;
}

static struct error *start(struct section *section)
{
	struct off_cpu_stacks *self = container_of(section, struct off_cpu_stacks, section);

	return off_cpu_create(section->file, add_time, self, &self->off_cpu);
}

static struct error *finish(struct section *section)
{
	struct off_cpu_stacks *self = container_of(section, struct off_cpu_stacks, section);
	struct summary_row *row;

	TRY(off_cpu_finish(self->off_cpu));
	if (off_cpu_is_cut(self->off_cpu))
		TRY(add_note(
			section->summary,
			"There are too many different stacks, so some lack their inner frames."));
	array_for_each(slot, &self->rows) {
		const struct off_cpu_time *time = &(*slot)->time;

		TRY(add_row(section, section->type, (*slot)->name, &row));
		ROW_SET(row, COL_STACK, text, (*slot)->stack);
		ROW_SET(row, COL_COUNT, amount, time->count);
		ROW_SET(row, COL_TOTAL, amount, time->total);
		ROW_SET(row, COL_MAX, amount, time->max);
		ROW_SET(row, COL_FROM, amount, time->max_ended - time->max);
		ROW_SET(row, COL_TO, amount, time->max_ended);
		row->weight = (*slot)->weight;
		row->group_name = (*slot)->task;
	}
	return NULL;
}

static void release(struct section *section)
{
	struct off_cpu_stacks *self = container_of(section, struct off_cpu_stacks, section);

	off_cpu_free(self->off_cpu);
	strmap_release(&self->by_key);
	free((void *)self->rows.items);
	buf_release(&self->key);
}

const struct summary_section off_cpu_section = {
	"off_cpu",
	"Off-CPU time by stack",
	{ { COL_COUNT, "count" }, { COL_TOTAL, "total" }, { COL_MAX, "max" } },
	.size = sizeof(struct off_cpu_stacks),
	.start = start,
	.finish = finish,
	.release = release,
	.diff = { .has_serial_numbers = true },
	.explains = EXPLAIN_TASK,
};
