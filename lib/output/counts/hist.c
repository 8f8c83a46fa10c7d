// SPDX-License-Identifier: MIT
/*
 * Counts each event at the node of its callers. A thread's current node follows the function
 * tracers' events, so most events cost one step in the tree. An event is counted at once, and moved
 * to another node if its kernel stack comes next.
 */
#include "output/counts/hist.h"

#include "analysis/callers.h"
#include "base/strf.h"
#include "output/counts/counts.h"
#include "output/wholeness.h"
#include "output/words.h"

/* The kernel puts this in a stack in the place of an ftrace trampoline's address. */
#define TRAMPOLINE_MARKER 0x7fffffff

#define RECENT_NODE_BITS 12

enum context {
	IN_TASK,
	IN_SOFTIRQ,
	IN_HARDIRQ,
	IN_NMI,
	CONTEXT_COUNT
};

/* A task as one buffer sees it. Each CPU has its own for the idle task. */
struct thread {
	struct hist_task *task;
	struct stack_node *call; /* the innermost that is known, or the task's root */
	int64_t next_depth;	 /* function_graph's, of a call that @call would make */
	bool is_graphed;	 /* only then is it known that @call has not returned */
	uint64_t gaps;		 /* the scan's count when @call was last right */
};

/* An event that a kernel stack may follow. */
struct last_event {
	const struct thread *thread; /* NULL if there is none */
	struct stack_node *node;     /* NULL if it was not counted */
};

struct stack_owners {
	struct last_event event; /* the latest, apart from the function tracers' */
	struct last_event call;	 /* the latest of those, if it is a call and came after that */
	uint64_t return_address; /* of that call; 0 if it is graphed */
};

struct hist_stream {
	struct thread *thread; /* that of the latest event, or NULL */
	int32_t pid;
	uint32_t buffer; /* the index of its buffer's first stream */
	struct thread idle;
	/* An interrupt's events may come between an event and its stack. */
	struct stack_owners last[CONTEXT_COUNT];
};

struct hist {
	const struct count_job *job;
	struct stack_tree with_callers, without_callers; /* the second has all the names */
	ARRAY(struct hist_task *) tasks;
	struct map live_tasks; /* by file and pid */
	struct map threads;    /* by buffer and pid */
	ARRAY(struct hist_stream) streams;
	ARRAY(struct map) function_names;			/* for each file, by address */
	struct index_map event_names;				/* by type */
	struct stack_node *recent_nodes[1 << RECENT_NODE_BITS]; /* by their parents and names */
	struct marked_losses losses;
	struct arena arena;
};

static uint64_t key_of(uint32_t index, int32_t pid)
{
	return (uint64_t)index << 32 | (uint32_t)pid;
}

static returns_error struct error *too_many_rows(void)
{
	return error_new(ERR_LIMIT,
			 "there are over %d pairs of a task and an event; merge the tasks with -P, "
			 "or read less with -F, --from and --to",
			 MAX_STACK_NODES);
}

static struct error *intern(struct hist *hist, const char *around, const char *text,
			    struct frame_name **out)
{
	auto_buf struct buf name = { 0 };

	buf_puts(&name, around);
	put_name(text, &name);
	buf_puts(&name, around);
	TRY(buf_check(&name));
	TRY(stack_tree_intern(&hist->without_callers, name.data, name.len, out));
	return *out ? NULL : too_many_rows();
}

static never_inline struct error *add_function_name(struct hist *hist, uint32_t trace_index,
						    uint64_t address, struct frame_name **out)
{
	const struct symbols *symbols;

	TRY(catalog_symbols(hist->job->scan->traces[trace_index]->catalog, &symbols));

	const struct symbol *symbol = symbols_find(symbols, address);

	TRY(intern(hist, "",
		   symbol ? symbol->name : strf("0x%llx", (unsigned long long)address).text, out));
	return map_put(&hist->function_names.items[trace_index], address, *out);
}

static always_inline struct error *name_function(struct hist *hist, const struct scan_event *event,
						 uint64_t address, struct frame_name **out)
{
	uint32_t trace_index = event->type->trace_index;

	*out = map_get(&hist->function_names.items[trace_index], address);
	return likely(*out) ? NULL : add_function_name(hist, trace_index, address, out);
}

static always_inline struct error *name_event(struct hist *hist, const struct event_type *type,
					      struct frame_name **out)
{
	*out = index_map_get(&hist->event_names, type->index);
	if (likely(*out))
		return NULL;
	TRY(intern(hist, "*", type->format ? type->format->name : strf("type %u", type->id).text,
		   out));
	return index_map_put(&hist->event_names, type->index, *out);
}

static struct error *find_task(struct hist *hist, const struct scan_event *event,
			       struct hist_task **out)
{
	uint64_t key = hist->job->merges_tasks ? 0 : key_of(event->type->trace_index, event->pid);
	/* A tree finds a node by its parent's index, so each root needs one that no node has. */
	struct stack_node root = { .index = MAX_STACK_NODES + 1 + hist->tasks.count };

	*out = map_get(&hist->live_tasks, key);
	if (*out)
		return NULL;
	if (hist->tasks.count == MAX_STACK_NODES)
		return too_many_rows();
	*out = arena_alloc(&hist->arena, sizeof(**out));
	if (!*out)
		return error_nomem();
	**out = (struct hist_task){ root, root, .pid = event->pid };
	TRY(array_append(&hist->tasks, *out));
	return map_put(&hist->live_tasks, key, *out);
}

/* The old task keeps its counts and its name, and the next event of the pid starts a new one. */
static struct error *end_task(void *context, size_t trace_index, const struct pid_reuse *reuse)
{
	struct hist *hist = context;
	uint64_t key = key_of(trace_index, reuse->pid);
	struct hist_task *task = hist->job->merges_tasks ? NULL : map_get(&hist->live_tasks, key);

	if (task) {
		task->name = (reuse->name ?: &unknown_task_name)->text;
		map_remove(&hist->live_tasks, key);
	}
	return NULL;
}

/* A task's name may be learnt after its first event. */
static void name_live_tasks(const struct hist *hist)
{
	for (size_t i = 0; i < hist->live_tasks.capacity && !hist->job->merges_tasks; i++) {
		const struct map_slot *slot = &hist->live_tasks.slots[i];
		struct hist_task *task = slot->value;

		if (task)
			task->name = tasks_name(&hist->job->scan->traces[slot->key >> 32]->tasks,
						task->pid)
					     ->text;
	}
}

static void forget_calls(const struct hist *hist, struct thread *thread)
{
	*thread = (struct thread){ thread->task, &thread->task->with_callers,
				   .gaps = hist->losses.gaps };
}

static bool lacks_task(const struct thread *thread)
{
	return !thread->task || thread->task->name;
}

static never_inline struct error *switch_thread(struct hist *hist, struct hist_stream *stream,
						const struct scan_event *event)
{
	uint64_t key = key_of(stream->buffer, event->pid);
	struct thread *thread = event->pid ? map_get(&hist->threads, key) : &stream->idle;

	if (!thread) {
		thread = arena_alloc(&hist->arena, sizeof(*thread));
		if (!thread)
			return error_nomem();
		TRY(map_put(&hist->threads, key, thread));
	}
	if (lacks_task(thread)) {
		TRY(find_task(hist, event, &thread->task));
		forget_calls(hist, thread);
	}
	stream->thread = thread;
	stream->pid = event->pid;
	return NULL;
}

static never_inline struct error *step_in_tree(struct hist *hist, struct hist_task *task,
					       struct stack_node **node,
					       const struct frame_name *name)
{
	const struct stack_node *caller = *node;

	if (caller != &task->without_callers)
		TRY(stack_tree_step(&hist->with_callers, node, name));
	if (*node != caller)
		return NULL;
	*node = &task->without_callers;
	TRY(stack_tree_step(&hist->without_callers, node, name));
	return (*node)->name ? NULL : too_many_rows();
}

/* Moves *@node to its child @name. If the tree is full, it becomes a node that has no callers. */
static always_inline struct error *step(struct hist *hist, struct hist_task *task,
					struct stack_node **node, const struct frame_name *name)
{
	uint64_t hash = ((uintptr_t)*node * 31 + (uintptr_t)name) * GOLDEN_RATIO;
	struct stack_node **recent = &hist->recent_nodes[hash >> (64 - RECENT_NODE_BITS)];

	if (unlikely(!*recent || (*recent)->parent != *node || (*recent)->name != name)) {
		TRY(step_in_tree(hist, task, node, name));
		*recent = *node;
	}
	*node = *recent;
	return NULL;
}

static always_inline struct error *enter_function(struct hist *hist, struct thread *thread,
						  const struct frame_name *name,
						  struct stack_node **node)
{
	*node = thread->call;
	TRY(step(hist, thread->task, node, name));
	if (likely((*node)->parent == thread->call))
		thread->call = *node;
	else
		forget_calls(hist, thread);
	return NULL;
}

/* Ends the graphed calls at @depth and deeper. If a level was skipped, no caller is known. */
static always_inline void return_to(struct thread *thread, int64_t depth)
{
	if (unlikely(!thread->is_graphed || depth > thread->next_depth))
		thread->call = &thread->task->with_callers;
	for (; thread->next_depth > depth && thread->call->name; thread->next_depth--)
		thread->call = thread->call->parent;
	thread->next_depth = depth;
	thread->is_graphed = true;
}

static always_inline struct error *add_graph_entry(struct hist *hist, struct thread *thread,
						   const struct scan_event *event,
						   struct stack_node **node)
{
	struct frame_name *name;

	TRY(name_function(hist, event, event_bits(event, MARK_NAME), &name));
	return_to(thread, event_int(event, MARK_DEPTH));
	thread->next_depth++;
	return enter_function(hist, thread, name, node);
}

/* The function tracer has no exits: a call shows that all inside its caller have returned. */
static struct error *add_function(struct hist *hist, struct thread *thread,
				  const struct scan_event *event, struct stack_node **node)
{
	struct frame_name *name, *caller;

	TRY(name_function(hist, event, event_bits(event, FUNCTION_ADDRESS), &name));
	TRY(name_function(hist, event, event_bits(event, FUNCTION_CALLER), &caller));
	thread->is_graphed = false;
	while (thread->call->name && thread->call->name != caller)
		thread->call = thread->call->parent;
	if (!thread->call->name)
		TRY(stack_tree_step(&hist->with_callers, &thread->call, caller));
	return enter_function(hist, thread, name, node);
}

static always_inline struct error *add_plain_event(struct hist *hist, const struct thread *thread,
						   const struct scan_event *event,
						   struct stack_node **node)
{
	struct frame_name *name;

	TRY(name_event(hist, event->type, &name));
	*node = thread->is_graphed ? thread->call : &thread->task->without_callers;
	return step(hist, thread->task, node, name);
}

static uint64_t address_at(const struct callers *callers, size_t index)
{
	const struct typed_field *field = callers->field;

	return load_uint(callers->addresses.data + index * field->size, field->size, field->swap);
}

/* Counts one of @name, with the @callers of @event. A function's stack has the function itself. */
static struct error *count_with_stack(struct hist *hist, struct hist_task *task,
				      const struct frame_name *name, const struct scan_event *event,
				      const struct callers *callers)
{
	struct stack_node *node = &task->with_callers, *outside = NULL;

	for (uint32_t i = callers->addresses.count; i--;) {
		uint64_t address = address_at(callers, i);
		const struct stack_node *caller = node;
		struct frame_name *frame;

		if (address == TRAMPOLINE_MARKER)
			continue;
		TRY(name_function(hist, event, address, &frame));
		if (frame == name)
			outside = node;
		TRY(stack_tree_step(&hist->with_callers, &node, frame));
		if (node == caller) {
			outside = &task->without_callers;
			break;
		}
	}
	node = outside ?: node;
	TRY(step(hist, task, &node, name));
	node->own++;
	return NULL;
}

/* A tracer may record the calls that take an event's stack. Those have returned, and are not on it.
 */
static struct last_event owner_of(const struct stack_owners *owners, const struct thread *thread,
				  const struct callers *callers)
{
	if (owners->call.thread != thread)
		return owners->event;
	if (owners->event.thread != thread || !owners->return_address)
		return owners->call;
	for (uint32_t i = 0; i < callers->addresses.count; i++)
		if (address_at(callers, i) == owners->return_address)
			return owners->call;
	return owners->event;
}

/* A stack that follows no event, as a trigger on a disabled one makes, is an event itself. */
static struct error *add_stack(struct hist *hist, const struct thread *thread,
			       struct stack_owners *owners, const struct scan_event *event)
{
	struct frame_name *name;
	struct callers callers;

	TRY(callers_of_event(hist->job->scan, event->type, &event->record, &callers));

	struct last_event owner = owner_of(owners, thread, &callers);

	*owners = (struct stack_owners){ 0 };
	if (owner.thread == thread) {
		if (!owner.node)
			return NULL;
		owner.node->own--;
		return count_with_stack(hist, thread->task, owner.node->name, event, &callers);
	}
	if (!event_counts(hist->job, event))
		return NULL;
	TRY(name_event(hist, event->type, &name));
	return count_with_stack(hist, thread->task, name, event, &callers);
}

static always_inline enum context context_of(uint8_t flags)
{
	return flags & TRACE_FLAG_NMI	    ? IN_NMI
	       : flags & TRACE_FLAG_HARDIRQ ? IN_HARDIRQ
	       : flags & TRACE_FLAG_SOFTIRQ ? IN_SOFTIRQ
					    : IN_TASK;
}

static always_inline struct error *add_event(struct hist *hist, const struct scan_event *event)
{
	struct hist_stream *stream = &hist->streams.items[event->stream->index];
	struct stack_owners *owners = &stream->last[context_of(event->flags)];
	const struct event_type *type = event->type;
	bool counts = event_counts(hist->job, event);
	struct stack_node *node = NULL;

	marked_losses_add(&hist->losses, event);
	if (unlikely(event->record.lost || type->role == ROLE_LOSS))
		memset(stream->last, 0, sizeof(stream->last));
	if (unlikely(!stream->thread || stream->pid != event->pid || lacks_task(stream->thread)))
		TRY(switch_thread(hist, stream, event));

	struct thread *thread = stream->thread;
	struct last_event *last = &owners->call;

	/* Any task may have run in a gap, and returned from its calls. */
	if (unlikely(thread->gaps != hist->losses.gaps))
		forget_calls(hist, thread);
	if (type->role == ROLE_KERNEL_STACK)
		return add_stack(hist, thread, owners, event);
	owners->call.thread = NULL;
	if (type->role == ROLE_END && type->origin == ORIGIN_GRAPH) {
		return_to(thread, event_int(event, MARK_DEPTH));
		return NULL;
	}
	if (type->role == ROLE_BEGIN && type->origin == ORIGIN_GRAPH) {
		owners->return_address = 0;
		TRY(add_graph_entry(hist, thread, event, &node));
	} else if (type->role == ROLE_FUNCTION) {
		owners->return_address = event_bits(event, FUNCTION_CALLER);
		TRY(add_function(hist, thread, event, &node));
	} else {
		last = &owners->event;
		if (counts && type->role != ROLE_LOSS)
			TRY(add_plain_event(hist, thread, event, &node));
	}
	*last = (struct last_event){ thread, counts ? node : NULL };
	if (last->node)
		node->own++;
	return NULL;
}

static struct error *add_events(void *context, void *batch, bool *last)
{
	struct hist *hist = context;
	struct scan *scan = hist->job->scan;
	struct scan_event event;

	(void)batch;
	for (int i = 0; i < COUNT_BATCH_EVENTS; i++) {
		if (!scan_next(scan, &event)) {
			*last = true;
			return scan_check(scan);
		}
		TRY(add_event(hist, &event));
	}
	return NULL;
}

static struct error *start(struct hist *hist)
{
	struct scan *scan = hist->job->scan;
	struct map first_streams __attribute__((cleanup(map_release))) = { 0 };

	TRY(array_grow_to(&hist->function_names, scan->trace_count));
	for (size_t i = 0; i < timeline_stream_count(scan->timeline); i++) {
		const struct cpu_stream *stream = timeline_stream(scan->timeline, i);
		const struct cpu_stream *first = map_get(&first_streams, (uintptr_t)stream->buffer);

		if (!first)
			TRY(map_put(&first_streams, (uintptr_t)stream->buffer, (void *)stream));
		TRY(array_append(&hist->streams,
				 (struct hist_stream){ .buffer = (first ?: stream)->index }));
	}
	scan->on_reuse = end_task;
	scan->reuse_context = hist;
	return NULL;
}

static void release(struct hist *hist)
{
	hist->job->scan->on_reuse = NULL;
	stack_tree_release(&hist->with_callers);
	stack_tree_release(&hist->without_callers);
	free((void *)hist->tasks.items);
	map_release(&hist->live_tasks);
	map_release(&hist->threads);
	free(hist->streams.items);
	array_for_each(names, &hist->function_names)
		map_release(names);
	free(hist->function_names.items);
	index_map_release(&hist->event_names);
	arena_release(&hist->arena);
}

struct error *hist_write(const struct count_job *job)
{
	__attribute__((cleanup(release))) struct hist hist = { job };

	TRY(start(&hist));
	TRY(scan_run(job->scan, &(struct scan_ops){ .fill = add_events }, &hist));
	if (job->on_counted)
		job->on_counted();
	name_live_tasks(&hist);
	TRY(hist_print(hist.tasks.items, hist.tasks.count, &job->output));
	if (hist.with_callers.is_cut)
		notify(job->notifier, NOTICE_WARNING,
		       "some callers are left out, past %d different stacks or %d frames; the "
		       "headings still count every event",
		       MAX_STACK_NODES, MAX_STACK_DEPTH);
	return warn_unless_whole(job->scan, hist.losses, "The counts are too low.", job->notifier);
}
