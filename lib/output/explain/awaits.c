// SPDX-License-Identifier: MIT
/*
 * Follows a Python call or a span through its awaits. Coroutines and greenlets take turns on a
 * thread, so only some of the thread's calls are the subject's: those that descend from it. They
 * are added up in a tree, whose most suspended branch is what the subject awaited. The thread's
 * other calls are what ran meanwhile.
 */
#include "output/explain/findings.h"

/* A suspension of less than this part of the subject's time explains nothing. */
#define LEAST_SHARE 10

struct awaits {
	struct interval_sink sink;
	struct explanation *e;
	struct file_state *file;
	struct stack_tree tree; /* a node's total is the time that its calls were suspended */
	struct map nodes;	/* by the id of each of the subject's open calls */
	bool has_begun;
	bool takes_next; /* a decorator's span begins just before the coroutine that it wraps */
	bool is_suspended;
	uint64_t last_ts;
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
	self->takes_next = call->kind == INTERVAL_SPAN;
	self->last_ts = call->start;
	return id ? map_put(&self->nodes, id, &self->tree.root) : NULL;
}

/* A span is the subject's if one of the subject's calls begins it. */
static struct error *begin_span(struct awaits *self, const struct interval *span)
{
	const struct interned_name *name;

	if (!self->takes_next && !map_get(&self->nodes, innermost_python_call(span->task, &name)))
		return NULL;
	return map_put(&self->nodes, span->id, &self->tree.root);
}

static struct error *begin_call(struct interval_sink *sink, const struct interval *call)
{
	struct awaits *self = container_of(sink, struct awaits, sink);

	if (!is_of_thread(self, call->task->info.pid))
		return NULL;
	if (!self->has_begun)
		return begin_subject(self, call);
	if (call->kind == INTERVAL_SPAN)
		return begin_span(self, call);

	struct stack_node *node =
		self->takes_next ? &self->tree.root : map_get(&self->nodes, call->caller);
	auto_buf struct buf name = { 0 };

	self->takes_next = false;
	if (!node)
		return NULL;
	put_full_name(call->name, &name);
	TRY(buf_check(&name));
	TRY(stack_tree_descend(&self->tree, &node, name.data, name.len));
	return map_put(&self->nodes, call->id, node);
}

/* Gives the time up to @ts to the call that is running. Sets *@is_ours if that is the subject's. */
static struct error *pass_time(struct awaits *self, uint64_t ts, bool *is_ours)
{
	struct explanation *e = self->e;
	const struct task *task = map_get(&self->file->tasks_by_pid, (uint32_t)e->thread->info.pid);
	const struct interned_name *name = NULL;
	uint64_t time = ts - MIN(self->last_ts, ts);
	struct inner_call *other;

	*is_ours = task && map_get(&self->nodes, innermost_python_call(task, &name));
	self->is_suspended &= !*is_ours;
	self->last_ts = ts;
	if (!self->is_suspended)
		return NULL;
	e->suspended += time;
	if (!name)
		return NULL;
	TRY(find_inner_call(e, &self->others, name, INTERVAL_PYTHON, &other));
	other->own += time;
	if (other->own > e->meanwhile.own)
		e->meanwhile = *other;
	return NULL;
}

static struct error *take_mark(struct interval_sink *sink, const struct stream_state *stream,
			       const struct decoded_mark *mark)
{
	struct awaits *self = container_of(sink, struct awaits, sink);
	bool is_ours;

	if (!self->has_begun || mark->origin != ORIGIN_PYTHON || !is_of_thread(self, mark->pid))
		return NULL;
	TRY(pass_time(self, stream->last_ts, &is_ours));
	self->is_suspended |= is_ours && mark->type == MARK_SUSPEND;
	self->takes_next &= mark->type == MARK_BEGIN;
	return NULL;
}

static struct error *end_call(struct interval_sink *sink, const struct interval *call)
{
	struct awaits *self = container_of(sink, struct awaits, sink);
	struct stack_node *node = map_get(&self->nodes, call->id);

	/* No mark follows the last stretch of a hang, and its calls now leave the stack. */
	if (self->has_begun && is_open_call(call) && call->kind == INTERVAL_PYTHON &&
	    is_of_thread(self, call->task->info.pid))
		TRY(pass_time(self, MIN(call->end, self->e->subject.window.to), &(bool){ false }));
	if (!node)
		return NULL;
	node->count++;
	node->total += call->suspension ? call->suspension->total : 0;
	map_remove(&self->nodes, call->id);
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
						 MARK_BIT(MARK_SUSPEND) | MARK_BIT(MARK_RESUME),
				   .mark = take_mark },
				 e,
				 &analysis->files[e->subject.file] };
	return analysis_add_sink(self->file, &self->sink);
}

void awaits_free(struct awaits *self)
{
	if (!self)
		return;
	stack_tree_release(&self->tree);
	map_release(&self->nodes);
	map_release(&self->others);
	free(self);
}

bool awaits_include(const struct awaits *self, const struct interval *call)
{
	return map_get(&self->nodes, call->id);
}

static const struct stack_node *most_suspended_child(const struct stack_node *node)
{
	const struct stack_node *most = node->children;

	for (const struct stack_node *child = most; child; child = child->next)
		if (child->total > most->total)
			most = child;
	return most;
}

struct error *awaits_finish(struct awaits *self)
{
	struct explanation *e = self->e;
	uint64_t least = MAX(window_length(e->subject.window) / LEAST_SHARE, 1);
	const struct stack_node *node = &self->tree.root;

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
	return NULL;
}
