// SPDX-License-Identifier: MIT
/*
 * The rows of hooks. A start waits in the row that its time will go to, and an end takes the latest
 * start there, so pairs may nest.
 *
 * The time from softirq_raise to its handler is a hook too. A softirq is pending on a CPU, and may
 * run in another task than raised it. So its start waits in the CPU's row, and the time goes to the
 * task that ran the handler.
 */
#include "output/profile/profile-internal.h"

/* In one row. More are most likely starts that have no end, so the oldest gives way. */
#define DEEPEST_NESTING 64
#define MAX_OPEN_STARTS 1000000

struct open_start {
	struct interval_start start;
	const struct cpu_state *cpu;
	struct start_stack stack;
};

struct open_starts {
	ARRAY(struct open_start) list;
	uint64_t dropped; /* for want of room, and not yet missed by an end */
	struct open_starts *older;
};

static void add_hook(struct file_profile *file, const struct bound_hook *bound, bool is_raise)
{
	for (size_t i = 0; i < file->hook_count; i++)
		if (bound_hooks_are_equal(&file->hooks[i].bound, bound))
			return;
	file->hooks[file->hook_count++] = (struct file_hook){
		*bound,
		row_kind_of(file->profile, bound->start, is_raise ? FORM_SOFTIRQ : FORM_HEX, true),
		is_raise,
	};
}

static struct error *bind_and_add(struct file_profile *file, const struct event_hook *hook,
				  bool is_raise)
{
	struct bound_hook bound;

	TRY(event_hook_bind(hook, file->state->trace->catalog, &bound));
	add_hook(file, &bound, is_raise);
	return NULL;
}

static struct error *add_stored_hook(struct file_profile *file, struct event_hooks *stored,
				     const char *text)
{
	TRY(event_hooks_add(stored, text));
	return bind_and_add(file, &stored->list.items[stored->list.count - 1], false);
}

/* The rest of the profile is good without a stored hook that cannot be used. */
static void add_stored_hooks(struct file_profile *file)
{
	__attribute__((cleanup(event_hooks_release))) struct event_hooks stored = { 0 };
	const struct notifier *notifier = file->profile->options.notifier;
	const struct trace_file *source = file->state->trace->file;
	size_t seen = 0;

	array_for_each(option, &source->options)
		if (option->id == ID_HOOK && seen++ < MAX_HOOKS)
			warn_if_failed(notifier,
				       error_wrap(add_stored_hook(file, &stored, option->data),
						  "%s: the hook '%.200s' is left out", source->path,
						  option->data));
	if (seen > MAX_HOOKS)
		notify(notifier, NOTICE_WARNING, "%s: only the first %d of its %zu hooks are used",
		       source->path, MAX_HOOKS, seen);
}

static struct error *add_given_hook(struct task_profile *profile, const struct event_hook *hook)
{
	auto_error struct error *first = NULL;
	bool fits = false;

	for (size_t i = 0; i < profile->analysis->scan->trace_count; i++) {
		struct error *err = bind_and_add(&profile->files[i], hook, false);

		fits |= !err;
		first = error_first(first, err);
	}
	return fits ? NULL : error_wrap(take_ptr(&first), "-H %s", hook->text);
}

struct error *hooks_start(struct task_profile *profile)
{
	static const struct event_hook raise = {
		.start = { "irq", "softirq_raise", "vec", "irq:softirq_raise" },
		.end = { "irq", "softirq_entry", "vec", "irq:softirq_entry" },
		.is_pinned = true,
		.is_global = true,
	};

	for (size_t i = 0; i < profile->analysis->scan->trace_count; i++) {
		/* Most files lack its events. */
		error_free(bind_and_add(&profile->files[i], &raise, true));
		add_stored_hooks(&profile->files[i]);
	}
	if (!profile->options.hooks)
		return NULL;
	array_for_each(hook, &profile->options.hooks->list)
		TRY(add_given_hook(profile, hook));
	return NULL;
}

struct error *hooks_plan(struct file_profile *file, const struct event_type *type,
			 struct type_plan *plan)
{
	struct hook_list starts = { 0 }, ends = { 0 };

	for (struct file_hook *hook = file->hooks; hook < file->hooks + file->hook_count; hook++) {
		if (hook->bound.start == type->format)
			starts.items[starts.count++] = hook;
		if (hook->bound.end == type->format)
			ends.items[ends.count++] = hook;
	}
	if (!starts.count && !ends.count)
		return NULL;
	plan->starts = arena_alloc(&file->profile->arena, sizeof(starts));
	plan->ends = arena_alloc(&file->profile->arena, sizeof(ends));
	if (!plan->starts || !plan->ends)
		return error_nomem();
	*plan->starts = starts;
	*plan->ends = ends;
	plan->is_counted = false;
	return NULL;
}

/* The row in which the starts of @hook wait, for the task @pid and the value of @field. */
static struct error *waiting_row(struct file_profile *file, const struct file_hook *hook,
				 const struct scan_event *event, const struct event_field *field,
				 int32_t pid, struct row **out)
{
	struct row_key key = { NULL, &hook->kind,
			       field_bits(field, &event->record, event->type->swap) };

	if (!hook->bound.is_global)
		TRY(task_block(file, pid, &key.block));
	else if (hook->bound.is_pinned)
		TRY(cpu_block(file, event->stream->cpu, &key.block));
	else
		TRY(global_block(file, &key.block));
	return find_row(file->profile, key, out);
}

static void remove_start(struct task_profile *profile, struct open_starts *open,
			 struct open_start *start)
{
	memmove(start, start + 1, (open->list.items + --open->list.count - start) * sizeof(*start));
	profile->open_starts--;
}

/* NULL if no start has come for @row, which may be NULL too. */
static struct open_starts *starts_of(const struct row *row)
{
	return row && row->extras ? row->extras->open : NULL;
}

static struct error *push_start(struct task_profile *profile, struct row *row, size_t deepest,
				const struct open_start *start)
{
	struct open_starts *open = starts_of(row);

	if (!open) {
		TRY(row_need_extras(profile, row));
		open = arena_alloc(&profile->arena, sizeof(*open));
		if (!open)
			return error_nomem();
		open->older = profile->newest_open;
		row->extras->open = profile->newest_open = open;
	}
	if (open->list.count == deepest) {
		remove_start(profile, open, open->list.items);
		open->dropped += deepest > 1;
	}
	if (profile->open_starts == MAX_OPEN_STARTS) {
		open->dropped++;
		return NULL;
	}
	profile->open_starts++;
	return array_append(&open->list, *start);
}

static struct error *follow_start(struct file_profile *file, const struct file_hook *hook,
				  const struct stream_state *stream, const struct scan_event *event,
				  struct row **row)
{
	const struct bound_hook *bound = &hook->bound;
	int32_t pid = bound->pid_field ? (int32_t)field_bits(bound->pid_field, &event->record,
							     event->type->swap)
				       : event->pid;
	struct open_start start = {
		{ event->record.ts,
		  bound->is_pinned ? &stream->coverage : &stream->buffer->coverage,
		  event->is_selected },
		stream->cpu,
	};

	TRY(waiting_row(file, hook, event, bound->start_field, pid, row));
	if (!*row)
		return NULL;
	/* A softirq that is raised twice runs once. */
	return push_start(file->profile, *row, hook->is_softirq_raise ? 1 : DEEPEST_NESTING,
			  &start);
}

/* The latest of @open, which may be NULL, that is on @cpu; or with no @cpu, on any. */
static struct open_start *latest_start(const struct open_starts *open, const struct cpu_state *cpu)
{
	for (size_t i = open ? open->list.count : 0; i--;)
		if (!cpu || open->list.items[i].cpu == cpu)
			return &open->list.items[i];
	return NULL;
}

static struct error *follow_end(struct file_profile *file, const struct file_hook *hook,
				const struct stream_state *stream, const struct scan_event *event)
{
	/* Each CPU has an idle task of its own. */
	bool is_pinned = hook->bound.is_pinned ||
			 (!event->pid && !hook->bound.is_global && !hook->bound.pid_field);
	struct task_profile *profile = file->profile;
	struct row *row;

	TRY(waiting_row(file, hook, event, hook->bound.end_field, event->pid, &row));

	struct open_starts *starts = starts_of(row);
	struct open_start *found = latest_start(starts, is_pinned ? stream->cpu : NULL);

	if (!found) {
		if (starts && starts->dropped) {
			starts->dropped--;
			profile->over_limits++;
		}
		return NULL;
	}

	struct open_start open = *found;
	struct row_key key = row->key;

	remove_start(profile, starts, found);
	if (open.start.is_selected + event->is_selected < stream->cpu->selected_ends_needed ||
	    event->record.ts < open.start.ts)
		return NULL;
	/* The two events may be in different instances. */
	if (!is_whole_since(open.start.coverage, open.start.ts) ||
	    !is_whole_since(hook->bound.is_pinned ? &stream->coverage : &stream->buffer->coverage,
			    open.start.ts)) {
		profile->across_gaps++;
		return NULL;
	}
	if (hook->is_softirq_raise && !profile->options.interrupts_by_cpu)
		TRY(task_block(file, event->pid, &key.block));
	return add_time(profile, key, open.start.ts, event->record.ts, &open.stack);
}

struct error *hooks_follow(struct lane *lane, const struct type_plan *plan,
			   const struct stream_state *stream, const struct scan_event *event)
{
	const struct hook_list *starts = plan->starts, *ends = plan->ends;

	if (!lane->hooked)
		lane->hooked = (struct row **)arena_alloc(
			&lane->file->profile->arena, lane->file->hook_count * sizeof(struct row *));
	if (!lane->hooked)
		return error_nomem();
	/* Ends come first, so that a hook from an event to itself gives the time between two. */
	for (size_t i = 0; i < ends->count; i++)
		TRY(follow_end(lane->file, ends->items[i], stream, event));
	for (size_t i = 0; i < starts->count; i++)
		TRY(follow_start(lane->file, starts->items[i], stream, event, &lane->hooked[i]));
	return NULL;
}

void hooks_keep_stack(const struct lane *lane, const struct type_plan *plan,
		      const struct stream_state *stream, const struct start_stack *stack)
{
	for (size_t i = 0; i < plan->starts->count; i++) {
		struct open_start *open = latest_start(starts_of(lane->hooked[i]), stream->cpu);

		if (open && open->start.ts == stack->event_ts)
			open->stack = *stack;
	}
}

void hooks_release(struct task_profile *profile)
{
	for (struct open_starts *open = profile->newest_open; open; open = open->older)
		free(open->list.items);
}
