// SPDX-License-Identifier: MIT
/*
 * Follows a Python call or a span through its awaits. Coroutines and greenlets take turns on a
 * thread, so only some of the thread's calls are the subject's: those that descend from it. They
 * are added up in a tree, whose most suspended branch is what the subject awaited. The thread's
 * other calls are what ran meanwhile.
 *
 * The tasks that the subject creates, and those that they create, each have such a tree too. If a
 * task resumes soon after one that it created has ended, it was waiting for that one, whose most
 * suspended branch is then added below the call that waited.
 */
#include "output/explain/findings.h"

/* A suspension of less than this part of the subject's time explains nothing. */
#define LEAST_SHARE 10

/* A task that ends before the last such part of a suspension is not what ended that. */
#define LAST_PART 10
/* Of tasks at a time, since each has a tree. */
#define MOST_FOLLOWED 10000

/* The subject, or a task that descends from it. */
struct followed_task {
	struct stack_tree tree; /* a node's total is the time that its calls were suspended */
	uint32_t creator;
	uint64_t outermost;	   /* the id of that call; 0 for the subject */
	struct stack_node *waiter; /* the innermost suspended call; NULL while it runs */
	uint64_t suspended_at;
	struct followed_task *last_ended; /* of those that it created, in this suspension */
	uint64_t ended_at;
};

struct awaits {
	struct interval_sink sink;
	struct explanation *e;
	struct file_state *file;
	struct followed_task subject;
	struct map nodes;	 /* by the id of each of the subject's open calls */
	struct map task_nodes;	 /* the same for the calls of its tasks */
	struct map numbers;	 /* of the task of each open call of the thread, by the call's id */
	struct map tasks;	 /* of struct followed_task, by number, without the subject */
	uint32_t subject_number; /* of the task that it is in, or 0 */
	uint64_t subject_id;
	/* A span's call, which is not the subject's while the span wraps a task: it runs the loop.
	 */
	uint64_t outer_id, wrapped_id;
	uint32_t last_followed; /* the number of the latest in @tasks */
	uint64_t next_task;	/* the key of the task that the next call starts */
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

static uint32_t task_number(const struct awaits *self, uint64_t call_id)
{
	return (uintptr_t)map_get(&self->numbers, call_id);
}

static struct followed_task *find_task(struct awaits *self, uint32_t number)
{
	return number && number == self->subject_number ? &self->subject
							: map_get(&self->tasks, number);
}

static void free_task(struct followed_task *task)
{
	if (!task)
		return;
	free_task(task->last_ended);
	stack_tree_release(&task->tree);
	free(task);
}

static const struct stack_node *most_suspended_child(const struct stack_node *node)
{
	const struct stack_node *most = node->children;

	for (const struct stack_node *child = most; child; child = child->next)
		if (child->total > most->total)
			most = child;
	return most;
}

/* Ends the suspension of @task, and charges it to the task that it waited for, if any. */
static struct error *resume_task(struct followed_task *task, uint64_t ts)
{
	struct stack_node *node = take_ptr(&task->waiter);
	const struct followed_task *ended = task->last_ended;
	uint64_t time = ts - MIN(task->suspended_at, ts);

	if (!node || !ended || ts - ended->ended_at > time / LAST_PART ||
	    (node->name && !strcmp(node->name->text, "asyncio.tasks.sleep")))
		return NULL;
	for (const struct stack_node *from = &ended->tree.root;
	     (from = most_suspended_child(from));) {
		const struct stack_node *caller = node;

		TRY(stack_tree_descend(&task->tree, &node, from->name->text, from->name->len));
		if (node == caller)
			break;
		node->count += from->count;
		node->total += MIN(from->total, time);
	}
	return NULL;
}

/* For a suspension of the call @id, or a resumption, which comes when it is the innermost. */
static struct error *step_task(struct awaits *self, uint64_t id, bool is_suspension, uint64_t ts)
{
	struct followed_task *task = find_task(self, task_number(self, id));

	if (!task)
		return NULL;
	if (!is_suspension)
		return resume_task(task, ts);
	if (!task->waiter) {
		task->waiter =
			map_get(task == &self->subject ? &self->nodes : &self->task_nodes, id);
		task->suspended_at = ts;
		free_task(take_ptr(&task->last_ended));
	}
	return NULL;
}

static struct error *add_node(struct stack_tree *tree, struct stack_node *caller,
			      const struct interval *call, struct map *nodes)
{
	auto_buf struct buf name = { 0 };

	put_full_name(call->name, &name);
	TRY(buf_check(&name));
	TRY(stack_tree_descend(tree, &caller, name.data, name.len));
	return map_put(nodes, call->id, caller);
}

/* For a call that is not the subject's own. */
static struct error *begin_in_task(struct awaits *self, const struct interval *call,
				   uint32_t creator)
{
	uint32_t number = task_number(self, call->id);
	struct followed_task *task = find_task(self, number);
	struct stack_node *caller = map_get(&self->task_nodes, call->caller);

	if (task)
		return caller && task != &self->subject
			       ? add_node(&task->tree, caller, call, &self->task_nodes)
			       : NULL;
	/* Numbers rise, so no call of an ended task is taken for one of a later task. */
	if (number <= self->last_followed || !call->starts_task || !find_task(self, creator) ||
	    self->tasks.count == MOST_FOLLOWED)
		return NULL;
	self->last_followed = number;

	auto_free struct followed_task *made = calloc(1, sizeof(*made));

	if (!made)
		return error_nomem();
	TRY(map_put(&self->tasks, number, made));
	task = take_ptr(&made);
	task->creator = creator;
	task->outermost = call->id;
	return add_node(&task->tree, &task->tree.root, call, &self->task_nodes);
}

static void end_in_task(struct awaits *self, const struct interval *call)
{
	uint32_t number = task_number(self, call->id);
	struct followed_task *task = map_get(&self->tasks, number);
	struct stack_node *node = map_get(&self->task_nodes, call->id);

	map_remove(&self->numbers, call->id);
	map_remove(&self->task_nodes, call->id);
	if (!task || !node)
		return;
	node->count++;
	if (call->id != task->outermost) {
		node->total += call->suspension ? call->suspension->total : 0;
		return;
	}
	/* Its creator is suspended while it runs, too. */
	node->total += call->duration;
	map_remove(&self->tasks, number);
	free_task(take_ptr(&task->last_ended));

	struct followed_task *creator = find_task(self, task->creator);

	if (creator && !call->flags) {
		task->ended_at = call->end;
		free_task(creator->last_ended);
		creator->last_ended = take_ptr(&task);
	}
	free_task(task);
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
	self->subject_number = task_number(self, id);
	self->takes_next = call->kind == INTERVAL_SPAN;
	self->last_ts = call->start;
	return id ? map_put(&self->nodes, id, &self->subject.tree.root) : NULL;
}

/* A span is the subject's if one of the subject's calls begins it. */
static struct error *begin_span(struct awaits *self, const struct interval *span)
{
	const struct interned_name *name;

	if (!self->takes_next && !map_get(&self->nodes, innermost_python_call(span->task, &name)))
		return NULL;
	return map_put(&self->nodes, span->id, &self->subject.tree.root);
}

static struct error *begin_call(struct interval_sink *sink, const struct interval *call)
{
	struct awaits *self = container_of(sink, struct awaits, sink);

	if (!is_of_thread(self, call->task->info.pid))
		return NULL;

	uint64_t key = call->starts_task ? self->next_task : task_number(self, call->caller);

	if (call->kind == INTERVAL_PYTHON && (uint32_t)key)
		TRY(map_put(&self->numbers, call->id, (void *)(uintptr_t)(uint32_t)key));
	if (!self->has_begun)
		return begin_subject(self, call);
	if (call->kind == INTERVAL_SPAN)
		return begin_span(self, call);

	struct stack_node *node =
		self->takes_next ? &self->subject.tree.root : map_get(&self->nodes, call->caller);

	if (self->takes_next && call->starts_task && (uint32_t)key) {
		self->subject_number = key;
		self->wrapped_id = call->id;
		map_remove(&self->nodes, self->outer_id);
	}
	self->takes_next = false;
	return node ? add_node(&self->subject.tree, node, call, &self->nodes)
		    : begin_in_task(self, call, key >> 32);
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
	if (!name || (*id < self->subject_id && self->subject_number && !task_number(self, *id)))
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
	uint64_t resumed_at = self->last_ts, id;
	bool has_resumed = self->last_mark == MARK_RESUME;

	if (mark->origin != ORIGIN_PYTHON || !is_of_thread(self, mark->pid))
		return NULL;
	if (mark->type != MARK_BEGIN)
		self->next_task = mark->type == MARK_TASK ? mark->key : 0;
	if (!self->has_begun || mark->type == MARK_TASK)
		return NULL;
	TRY(pass_time(self, stream->last_ts, &id));
	self->is_suspended |= mark->type == MARK_SUSPEND && map_get(&self->nodes, id);
	self->takes_next &= mark->type == MARK_BEGIN;
	self->last_mark = mark->type;
	/* A call is back on the stack only after its mark. */
	if (has_resumed)
		TRY(step_task(self, id, false, resumed_at));
	return mark->type == MARK_SUSPEND ? step_task(self, id, true, stream->last_ts) : NULL;
}

static struct error *end_call(struct interval_sink *sink, const struct interval *call)
{
	struct awaits *self = container_of(sink, struct awaits, sink);
	struct stack_node *node = map_get(&self->nodes, call->id);

	/* No mark follows the last stretch of a hang, and its calls now leave the stack. */
	if (self->has_begun && is_open_call(call) && call->kind == INTERVAL_PYTHON &&
	    is_of_thread(self, call->task->info.pid))
		TRY(pass_time(self, MIN(call->end, self->e->subject.window.to), &(uint64_t){ 0 }));
	end_in_task(self, call);
	if (!node)
		return NULL;
	node->count++;
	node->total += call->suspension ? call->suspension->total : 0;
	map_remove(&self->nodes, call->id);
	if (call->id == self->wrapped_id && self->outer_id)
		return map_put(&self->nodes, self->outer_id, &self->subject.tree.root);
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
	for (size_t i = 0; i < self->tasks.capacity; i++)
		free_task(self->tasks.slots[i].value);
	free_task(self->subject.last_ended);
	stack_tree_release(&self->subject.tree);
	map_release(&self->nodes);
	map_release(&self->task_nodes);
	map_release(&self->numbers);
	map_release(&self->tasks);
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
	const struct stack_node *node = &self->subject.tree.root;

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
