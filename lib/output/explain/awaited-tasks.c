// SPDX-License-Identifier: MIT
#include "output/explain/awaited-tasks.h"

/* A task that ends before the last such part of a suspension is not what ended that. */
#define LAST_PART 10
/* Of tasks at a time, since each has a tree. */
#define MOST_FOLLOWED 10000

uint32_t task_number(const struct awaited_tasks *self, uint64_t call_id)
{
	return (uintptr_t)map_get(&self->numbers, call_id);
}

struct error *set_task_number(struct awaited_tasks *self, uint64_t call_id, uint32_t number)
{
	return map_put(&self->numbers, call_id, (void *)(uintptr_t)number);
}

static struct followed_task *find_task(struct awaited_tasks *self, uint32_t number)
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

const struct stack_node *most_suspended_child(const struct stack_node *node)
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

struct error *resume_in_task(struct awaited_tasks *self, uint64_t call_id, uint64_t ts)
{
	struct followed_task *task = find_task(self, task_number(self, call_id));

	return task ? resume_task(task, ts) : NULL;
}

void suspend_in_task(struct awaited_tasks *self, uint64_t call_id, struct stack_node *subjects_node,
		     uint64_t ts)
{
	struct followed_task *task = find_task(self, task_number(self, call_id));

	if (!task || task->waiter)
		return;
	task->waiter = task == &self->subject ? subjects_node : map_get(&self->task_nodes, call_id);
	task->suspended_at = ts;
	free_task(take_ptr(&task->last_ended));
}

struct error *add_call_node(struct stack_tree *tree, struct stack_node *caller,
			    const struct interval *call, struct map *nodes)
{
	auto_buf struct buf name = { 0 };

	put_full_name(call->name, &name);
	TRY(buf_check(&name));
	TRY(stack_tree_descend(tree, &caller, name.data, name.len));
	return map_put(nodes, call->id, caller);
}

struct error *begin_in_task(struct awaited_tasks *self, const struct interval *call,
			    uint32_t creator)
{
	uint32_t number = task_number(self, call->id);
	struct followed_task *task = find_task(self, number);
	struct stack_node *caller = map_get(&self->task_nodes, call->caller);

	if (task)
		return caller && task != &self->subject
			       ? add_call_node(&task->tree, caller, call, &self->task_nodes)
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
	return add_call_node(&task->tree, &task->tree.root, call, &self->task_nodes);
}

void end_in_task(struct awaited_tasks *self, const struct interval *call)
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

void awaited_tasks_release(struct awaited_tasks *self)
{
	for (size_t i = 0; i < self->tasks.capacity; i++)
		free_task(self->tasks.slots[i].value);
	free_task(self->subject.last_ended);
	stack_tree_release(&self->subject.tree);
	map_release(&self->task_nodes);
	map_release(&self->numbers);
	map_release(&self->tasks);
}
