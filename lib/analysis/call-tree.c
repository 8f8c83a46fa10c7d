// SPDX-License-Identifier: MIT
#include "analysis/call-tree.h"

struct open_call {
	uint64_t id;
	uint64_t caller; /* its id, or 0 */
	uint64_t start;
	uint64_t inner; /* the counted time of the calls that it has made */
	struct stack_node *node;
	bool has_own_node; /* or else a limit was met, and the node is its caller's */
};

/* A task's, in the order in which they began. */
typedef ARRAY(struct open_call) open_calls;

struct call_tree {
	struct interval_sink sink;
	/* Has states tracked, which tell whether a call ran on a CPU that was not recorded. */
	struct interval_sink states;
	struct file_state *file;
	struct task_choice tasks;
	struct stack_tree *tree;
	struct index_map frame_names; /* by the index of an interned_name */
	struct buf name;
};

static int compare_ids(const void *key, const void *item)
{
	uint64_t id = *(const uint64_t *)key, other = ((const struct open_call *)item)->id;

	return (id > other) - (id < other);
}

static struct open_call *find_open(open_calls *open, uint64_t id)
{
	if (!id || !open->count)
		return NULL;

	struct open_call *last = &open->items[open->count - 1];

	/* With coroutines, it may be any of thousands. */
	return likely(last->id == id)
		       ? last
		       : bsearch(&id, open->items, open->count, sizeof(*last), compare_ids);
}

static struct error *find_frame_name(struct call_tree *calls, const struct interned_name *name,
				     struct frame_name **out)
{
	*out = index_map_get(&calls->frame_names, name->index);
	if (likely(*out))
		return NULL;
	calls->name.len = 0;
	buf_printf(&calls->name, "%s%s%s", name->module, *name->module ? "." : "", name->text);
	TRY(buf_check(&calls->name));
	TRY(stack_tree_intern(calls->tree, calls->name.data, calls->name.len, out));
	return index_map_put(&calls->frame_names, name->index, *out);
}

/* The node that @call goes under. Clears *@caller if it may not be the call's true caller. */
static struct error *find_parent(struct call_tree *calls, const struct interval *call,
				 const struct open_call **caller, struct stack_node **node)
{
	if (*caller && likely(is_whole_since(&call->stream->buffer->coverage, (*caller)->start))) {
		*node = (*caller)->node;
		return NULL;
	}

	const struct task_name *task = tasks_name(&calls->file->trace->tasks, call->task->info.pid);

	*node = &calls->tree->root;
	TRY(stack_tree_descend(calls->tree, node, task->text, task->len));
	if (!take_ptr(caller))
		return NULL;
	return stack_tree_descend(calls->tree, node, UNKNOWN_CALLER, strlen(UNKNOWN_CALLER));
}

static struct error *begin_call(struct interval_sink *sink, const struct interval *call)
{
	struct call_tree *calls = container_of(sink, struct call_tree, sink);
	open_calls *open = task_data(sink, call->task);
	const struct open_call *caller = find_open(open, call->caller);
	struct stack_node *parent, *node;
	struct frame_name *name;

	TRY(find_parent(calls, call, &caller, &parent));
	TRY(find_frame_name(calls, call->name, &name));
	node = parent;
	TRY(stack_tree_step(calls->tree, &node, name));

	struct open_call begun = { call->id, caller ? caller->id : 0, call->start, 0,
				   node,     node != parent };

	return array_append(open, begun);
}

static bool is_counted(const struct call_tree *calls, const struct interval *call)
{
	return (!call->flags || is_open_call(call)) &&
	       (!calls->tasks.wants ||
		calls->tasks.wants(calls->tasks.context, calls->file, call->task));
}

static struct error *end_call(struct interval_sink *sink, const struct interval *call)
{
	open_calls *open = task_data(sink, call->task);
	struct open_call *found = find_open(open, call->id);

	if (!found)
		return NULL;

	struct open_call ended = *found;
	bool counts = is_counted(container_of(sink, struct call_tree, sink), call);
	uint64_t time = counts ? call->duration : ended.inner;
	struct stack_node *node = ended.node;

	memmove(found, found + 1, (--open->count - (found - open->items)) * sizeof(*found));
	node->own += counts ? call->own : 0;
	if (ended.has_own_node) {
		node->count += counts;
		node->has_open_call |= counts && call->flags;
		node->total += time;
		node = node->parent;
	}

	struct open_call *caller = find_open(open, ended.caller);

	if (caller)
		caller->inner += time;
	/* The task's node, and that of an unknown caller, have no calls of their own. */
	for (; !ended.caller && node; node = node->parent)
		node->total += time;
	return NULL;
}

static struct error *forget_task(struct interval_sink *sink, struct task *task)
{
	free(((open_calls *)task_data(sink, task))->items);
	return NULL;
}

struct error *call_tree_create(struct file_state *file, enum interval_kind kind,
			       struct task_choice tasks, struct stack_tree *tree,
			       struct call_tree **out)
{
	auto_free struct call_tree *calls = malloc(sizeof(*calls));

	if (!calls)
		return error_nomem();
	*calls = (struct call_tree){ { KIND_BIT(kind), INTERVAL_ANY_FLAGS, end_call, begin_call,
				       .task_data_size = sizeof(open_calls),
				       .task_gone = forget_task },
				     { STATE_KINDS },
				     file,
				     tasks,
				     tree };
	TRY(analysis_add_sink(file, &calls->states));
	TRY(analysis_add_sink(file, &calls->sink));
	*out = take_ptr(&calls);
	return NULL;
}

void call_tree_free(struct call_tree *calls)
{
	if (!calls)
		return;
	array_for_each(task, &calls->file->tasks)
		free(((open_calls *)task_data(&calls->sink, *task))->items);
	index_map_release(&calls->frame_names);
	buf_release(&calls->name);
	free(calls);
}
