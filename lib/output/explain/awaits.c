// SPDX-License-Identifier: MIT
/*
 * Follows a Python call or a span through its awaits. Coroutines and greenlets take turns on a
 * thread, so only some of the thread's calls are the subject's: those that descend from it. They
 * are added up in a tree, whose most suspended branch is what the subject awaited. The thread's
 * other calls are what ran meanwhile.
 */
#include "base/words.h"
#include "output/explain/awaited-tasks.h"

/* A suspension of less than this part of the subject's time explains nothing. */
#define LEAST_SHARE 10

struct awaits {
	struct interval_sink sink;
	struct explanation *e;
	struct file_state *file;
	struct awaited_tasks tasks;
	struct map nodes; /* in the subject's tree, by the id of each of its open calls */
	uint64_t subject_id;
	uint64_t next_task; /* the key of the task that the next call starts */
	/* A span's call, which is not the subject's while the span wraps a task: it runs the loop.
	 */
	uint64_t outer_id, wrapped_id;
	bool has_begun;
	bool takes_next; /* a decorator's span begins just before the coroutine that it wraps */
	bool is_suspended;
	uint64_t last_ts;
	enum mark_type last_mark;
	struct map others; /* of struct inner_call, by name */
};

static bool is_of_thread(const struct awaits *self, int32_t pid)
{
	return pid == self->e->thread->info.pid;
}

static struct error *begin_subject(struct awaits *self, const struct interval *call)
{
	const struct subject *subject = &self->e->subject;
	const struct interned_name *name;

	if (call->kind != subject->kind || call->start != subject->window.from)
		return NULL;

	uint64_t id = innermost_python_call(call->task, &name);

	self->has_begun = true;
	self->subject_id = call->id;
	self->outer_id = id;
	self->tasks.subject_number = task_number(&self->tasks, id);
	self->takes_next = call->kind == INTERVAL_SPAN;
	self->last_ts = call->start;
	return id ? map_put(&self->nodes, id, &self->tasks.subject.tree.root) : NULL;
}

/* A span is the subject's if one of the subject's calls begins it. */
static struct error *begin_span(struct awaits *self, const struct interval *span)
{
	const struct interned_name *name;

	if (!self->takes_next && !map_get(&self->nodes, innermost_python_call(span->task, &name)))
		return NULL;
	return map_put(&self->nodes, span->id, &self->tasks.subject.tree.root);
}

static struct error *begin_call(struct interval_sink *sink, const struct interval *call)
{
	struct awaits *self = container_of(sink, struct awaits, sink);

	if (!is_of_thread(self, call->task->info.pid))
		return NULL;

	uint64_t key =
		call->starts_task ? self->next_task : task_number(&self->tasks, call->caller);

	if (call->kind == INTERVAL_PYTHON && (uint32_t)key)
		TRY(set_task_number(&self->tasks, call->id, key));
	if (!self->has_begun)
		return begin_subject(self, call);
	if (call->kind == INTERVAL_SPAN)
		return begin_span(self, call);

	struct stack_node *node = self->takes_next ? &self->tasks.subject.tree.root
						   : map_get(&self->nodes, call->caller);

	if (self->takes_next && call->starts_task && (uint32_t)key) {
		self->tasks.subject_number = key;
		self->wrapped_id = call->id;
		map_remove(&self->nodes, self->outer_id);
	}
	self->takes_next = false;
	return node ? add_call_node(&self->tasks.subject.tree, node, call, &self->nodes)
		    : begin_in_task(&self->tasks, call, key >> 32);
}

/* Whether the call @id is one in which the event loop waits, if it is recorded. */
static bool is_of_event_loop(const struct awaits *self, uint64_t id,
			     const struct interned_name *name)
{
	return !task_number(&self->tasks, id) && name->module &&
	       (!strcmp(name->module, "selectors") || has_prefix(name->module, "asyncio."));
}

/* Gives the time up to @ts to the call that is running. Sets *@id to that call's, or to 0. */
static struct error *pass_time(struct awaits *self, uint64_t ts, uint64_t *id)
{
	struct explanation *e = self->e;
	const struct task *task = map_get(&self->file->tasks_by_pid, (uint32_t)e->thread->info.pid);
	const struct interned_name *name = NULL;
	uint64_t time = ts - MIN(self->last_ts, ts);
	struct inner_call *other;

	*id = task ? innermost_python_call(task, &name) : 0;
	self->is_suspended &= !map_get(&self->nodes, *id);
	self->last_ts = ts;
	if (!self->is_suspended)
		return NULL;
	e->suspended += time;
	/* An earlier call outside any task is the one that runs the event loop, which may be idle.
	 */
	if (!name || (*id < self->subject_id && self->tasks.subject_number &&
		      !task_number(&self->tasks, *id)))
		return NULL;
	if (!is_of_event_loop(self, *id, name))
		TRY(note_busy_loop(&self->tasks, (struct busy_stretch){ ts - time, time, name }));
	TRY(find_inner_call(e, &self->others, name, INTERVAL_PYTHON, &other));
	other->own += time;
	if (other->own > e->meanwhile.own)
		e->meanwhile = *other;
	return NULL;
}

/* A call is back on the stack only after its mark, so this comes at the next mark or end. */
static struct error *take_last_resume(struct awaits *self, uint64_t ts)
{
	uint64_t resumed_at = self->last_ts, id;

	if (self->last_mark != MARK_RESUME)
		return NULL;
	self->last_mark = MARK_END;
	TRY(pass_time(self, ts, &id));
	return resume_in_task(&self->tasks, id, resumed_at);
}

static struct error *take_mark(struct interval_sink *sink, const struct stream_state *stream,
			       const struct decoded_mark *mark)
{
	struct awaits *self = container_of(sink, struct awaits, sink);
	uint64_t id;

	if (mark->origin != ORIGIN_PYTHON || !is_of_thread(self, mark->pid))
		return NULL;
	if (mark->type != MARK_BEGIN)
		self->next_task = mark->type == MARK_TASK ? mark->key : 0;
	if (!self->has_begun || mark->type == MARK_TASK)
		return NULL;
	TRY(take_last_resume(self, stream->last_ts));
	TRY(pass_time(self, stream->last_ts, &id));
	self->is_suspended |= mark->type == MARK_SUSPEND && map_get(&self->nodes, id);
	self->takes_next &= mark->type == MARK_BEGIN;
	self->last_mark = mark->type;
	if (mark->type == MARK_SUSPEND)
		TRY(suspend_in_task(&self->tasks, id, map_get(&self->nodes, id), stream->last_ts));
	return NULL;
}

static struct error *end_call(struct interval_sink *sink, const struct interval *call)
{
	struct awaits *self = container_of(sink, struct awaits, sink);
	struct stack_node *node = map_get(&self->nodes, call->id);

	if (self->has_begun && is_of_thread(self, call->task->info.pid)) {
		uint64_t end = MIN(call->end, self->e->subject.window.to);

		TRY(take_last_resume(self, end));
		/* No mark follows the last stretch of a hang, and its calls now leave the stack. */
		if (is_open_call(call) && call->kind == INTERVAL_PYTHON)
			TRY(pass_time(self, end, &(uint64_t){ 0 }));
	}
	end_in_task(&self->tasks, call);
	if (!node)
		return NULL;
	node->count++;
	node->total += call->suspension ? call->suspension->total : 0;
	map_remove(&self->nodes, call->id);
	if (call->id == self->wrapped_id && self->outer_id)
		return map_put(&self->nodes, self->outer_id, &self->tasks.subject.tree.root);
	return NULL;
}

bool subject_may_await(const struct explanation *e)
{
	const struct subject *subject = &e->subject;

	return history_has(e->history, ROLE_SUSPEND) && subject->type == SUBJECT_INTERVAL &&
	       (subject->kind == INTERVAL_PYTHON || subject->kind == INTERVAL_SPAN) &&
	       !subject->is_cut && subject->begin_pid == subject->pid;
}

struct error *awaits_create(struct explanation *e, struct analysis *analysis, struct awaits **out)
{
	struct awaits *self = *out = malloc(sizeof(*self));

	if (!self)
		return error_nomem();
	*self = (struct awaits){ { KIND_BIT(INTERVAL_PYTHON) | KIND_BIT(INTERVAL_SPAN),
				   INTERVAL_ANY_FLAGS, end_call, begin_call,
				   .mark_types = MARK_BIT(MARK_BEGIN) | MARK_BIT(MARK_END) |
						 MARK_BIT(MARK_SUSPEND) | MARK_BIT(MARK_RESUME) |
						 MARK_BIT(MARK_TASK),
				   .mark = take_mark },
				 e,
				 &analysis->files[e->subject.file] };
	return analysis_add_sink(self->file, &self->sink);
}

void awaits_free(struct awaits *self)
{
	if (!self)
		return;
	awaited_tasks_release(&self->tasks);
	map_release(&self->nodes);
	map_release(&self->others);
	free(self);
}

bool awaits_include(const struct awaits *self, const struct interval *call)
{
	return map_get(&self->nodes, call->id);
}

struct error *awaits_finish(struct awaits *self)
{
	struct explanation *e = self->e;
	uint64_t least = MAX(window_length(e->subject.window) / LEAST_SHARE, 1);
	const struct stack_node *node = &self->tasks.subject.tree.root;

	if (e->suspended < least) {
		e->suspended = 0;
		return NULL;
	}
	while ((node = most_suspended_child(node)) && node->total >= least) {
		struct awaited_call call = { arena_string(&e->arena, node->name->text,
							  node->name->len),
					     node->count, node->total };

		if (!call.name)
			return error_nomem();
		TRY(array_append(&e->awaited, call));
	}

	const struct resume_delay *delay = &self->tasks.subject.delay;
	struct inner_call *holder;

	if (delay->total < least || !delay->longest.name)
		return NULL;
	TRY(find_inner_call(e, &self->others, delay->longest.name, INTERVAL_PYTHON, &holder));
	e->loop_held = delay->total;
	e->loop_holder = holder->name;
	return NULL;
}
