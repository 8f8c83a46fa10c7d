// SPDX-License-Identifier: MIT
#include "output/explain/awaited-tasks.h"

/* From a task's end until its waiter resumes, the loop is idle for at most this part of the wait.
 */
#define MOST_IDLE_PART 10
/* And it makes at most so many iterations. Each gather(), wait_for() or shield() adds one or two.
 */
#define MOST_ITERATIONS 8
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

struct error *note_busy_loop(struct awaited_tasks *self, struct busy_stretch stretch)
{
	self->loop.busy += stretch.length;
	while (self->stretches.count &&
	       self->stretches.items[self->stretches.count - 1].length <= stretch.length)
		self->stretches.count--;
	return array_append(&self->stretches, stretch);
}

static void add_delay(struct resume_delay *sum, struct resume_delay delay)
{
	sum->total += delay.total;
	if (delay.longest.length > sum->longest.length)
		sum->longest = delay.longest;
}

static struct resume_delay delay_since(const struct awaited_tasks *self, struct loop_progress then)
{
	struct resume_delay delay = { self->loop.busy - then.busy };
	size_t first = count_before(&self->stretches, then.ts);

	if (first < self->stretches.count)
		delay.longest = self->stretches.items[first];
	return delay;
}

/* Whether the end of a task, at @end, explains the end at @ts of a wait of @length. */
static bool ends_wait(const struct awaited_tasks *self, struct loop_progress end, uint64_t ts,
		      uint64_t length)
{
	return ts - MIN(end.ts, ts) <= self->loop.busy - end.busy + length / MOST_IDLE_PART &&
	       self->loop.iterations - end.iterations <= MOST_ITERATIONS;
}

/* Ends the suspension of @task, and charges it to the task that it waited for, if any. */
static struct error *resume_task(const struct awaited_tasks *self, struct followed_task *task,
				 uint64_t ts)
{
	struct stack_node *node = take_ptr(&task->waiter);
	const struct followed_task *ended = task->last_ended;
	uint64_t time = ts - MIN(task->suspended_at, ts);

	if (!node || !ended || !ends_wait(self, ended->ended_at, ts, time) ||
	    (node->name && !strcmp(node->name->text, "asyncio.tasks.sleep")))
		return NULL;
	add_delay(&task->delay, delay_since(self, ended->ended_at));
	add_delay(&task->delay, ended->delay);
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

	return task ? resume_task(self, task, ts) : NULL;
}

struct error *suspend_in_task(struct awaited_tasks *self, uint64_t call_id,
			      struct stack_node *subjects_node, uint64_t ts)
{
	struct followed_task *task = find_task(self, task_number(self, call_id));

	/* A call is suspended at most once in an iteration. */
	if ((uintptr_t)map_get(&self->suspended_in, call_id) ==
	    (uintptr_t)self->loop.iterations + 1)
		self->loop.iterations++;
	TRY(map_put(&self->suspended_in, call_id, (void *)((uintptr_t)self->loop.iterations + 1)));
	if (!task || task->waiter)
		return NULL;
	task->waiter = task == &self->subject ? subjects_node : map_get(&self->task_nodes, call_id);
	task->suspended_at = ts;
	free_task(take_ptr(&task->last_ended));
	return NULL;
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
	map_remove(&self->suspended_in, call->id);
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
		task->ended_at = self->loop;
		task->ended_at.ts = call->end;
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
	map_release(&self->suspended_in);
	free(self->stretches.items);
}
