// SPDX-License-Identifier: MIT
/*
 * The kernel records a switch's stack in the context of the task that is leaving, with interrupts
 * off. So the stack has that task's pid, and is on that CPU. It follows the switch at once if both
 * are in one instance. From another instance it may come before or after, and is then recognized
 * by its frames.
 */
#include "analysis/event-stacks.h"

#include "analysis/callers.h"
#include "base/words.h"

#define MAX_CACHE_SIZE (16 * MiB)
/* About what the cache's table takes for each stack. */
#define CACHE_OVERHEAD 72

struct known_stack {
	struct stack_node *node;
	bool is_of_switch; /* its frames show that sched_switch recorded it */
};

/* Where an event was, to tell whether a later one belongs with it. */
struct event_place {
	const struct stream_state *stream; /* NULL if there was no such event */
	uint64_t number;		   /* in the stream */
	uint64_t ts;
	int32_t pid;
};

struct cpu_stacks {
	uint64_t switches;		/* the CPU's count at the latest one */
	struct event_place last_switch; /* with the pid of the task that left */
	bool has_stack_after;		/* a stack has followed that switch */
	struct event_place last_stack;	/* the latest kernel stack of a switch */
	struct stack_node *node;	/* and its frames */
	bool is_early;			/* its switch is still to come */
};

struct event_stacks {
	struct interval_sink sink; /* a task's data is the pointer that stack_at_switch() gives */
	struct file_state *file;
	struct cpu_stacks *cpus; /* by number */
	bool follows_switches;
	struct stack_tree tree;
	struct strmap kernel_cache, user_cache; /* of known_stack, by the addresses */
	size_t cache_size;
	struct map joined; /* by the indexes of a user stack and a kernel stack */
	struct arena arena;
	struct buf name;
};

/* How many of these a stack starts with depends on the kernel's version and on its compiler. */
static bool is_tracing_frame(const char *name)
{
	static const char *const prefixes[] = {
		"trace_event_",	    "do_trace_event_", "__traceiter_",	       "event_triggers_",
		"stacktrace_",	    "__trace_stack",   "__ftrace_trace_stack", "trace_buffer_",
		"stack_trace_save", "arch_stack_walk", "trace_dump_stack",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (has_prefix(name, prefixes[i]))
			return true;
	return false;
}

/* Returns whether the frames that it drops are those of sched_switch. */
static bool drop_inner_frames(struct callers *callers)
{
	struct typed_array *addresses = &callers->addresses;
	bool is_in_scheduler = false, is_other_event = false;

	for (; addresses->count; addresses->count--, addresses->data += callers->field->size) {
		const struct symbol *symbol = typed_element(callers->field, *addresses, 0).symbol;
		const char *name = symbol ? symbol->name : "";

		if (!strcmp(name, "__schedule"))
			is_in_scheduler = true;
		else if (!is_tracing_frame(name) && strcmp(name, "schedule"))
			break;
		is_other_event |= strstr(name, "raw_event_") && !strstr(name, "sched_switch");
	}
	return is_in_scheduler && !is_other_event;
}

static struct error *remember(struct event_stacks *stacks, struct strmap *cache, const void *key,
			      size_t size, const struct known_stack *stack)
{
	if (stacks->cache_size + size > MAX_CACHE_SIZE)
		return NULL;

	struct known_stack *copy = arena_alloc(&stacks->arena, sizeof(*copy) + size);

	if (!copy)
		return error_nomem();
	*copy = *stack;
	stacks->cache_size += sizeof(*copy) + size + CACHE_OVERHEAD;
	return strmap_add(cache, memcpy(copy + 1, key, size), size, copy);
}

static struct error *read_stack(struct event_stacks *stacks, const struct scan_event *event,
				struct known_stack *out)
{
	struct strmap *cache = event->type->role == ROLE_KERNEL_STACK ? &stacks->kernel_cache
								      : &stacks->user_cache;
	struct callers callers;

	*out = (struct known_stack){ &stacks->tree.root };
	TRY(callers_of_event(stacks->file->analysis->scan, event->type, &event->record, &callers));
	if (!callers.addresses.count)
		return NULL;

	const uint8_t *key = callers.addresses.data;
	size_t size = (size_t)callers.addresses.count * callers.field->size;

	/* The names of user addresses depend on the task, whose pid comes earlier in the event. */
	if (callers.names) {
		const uint8_t *pid = event->record.data + sizeof(uint32_t);

		size += MAX(key, pid) - pid;
		key = MIN(key, pid);
	}

	const struct known_stack *known = strmap_get(cache, key, size);

	if (likely(known)) {
		*out = *known;
		return NULL;
	}
	out->is_of_switch = drop_inner_frames(&callers);
	TRY(callers_descend(callers, &stacks->tree, &out->node, &stacks->name));
	return remember(stacks, cache, key, size, out);
}

/* Moves *@node from a kernel stack to the same frames below @user. */
static struct error *join(struct event_stacks *stacks, struct stack_node *user,
			  struct stack_node **node)
{
	uint64_t key = (uint64_t)user->index << 32 | (*node)->index;
	struct stack_node *joined = map_get(&stacks->joined, key);

	if (!joined) {
		joined = user;
		TRY(stack_tree_descend_like(&stacks->tree, &joined, *node));
		if (stacks->joined.count < MAX_STACK_NODES)
			TRY(map_put(&stacks->joined, key, joined));
	}
	*node = joined;
	return NULL;
}

static struct event_place place_of(const struct stream_state *stream, int32_t pid)
{
	return (struct event_place){ stream, stream->events, stream->last_ts, pid };
}

/* Whether the latest event of @stream comes straight after @place, in the same task. */
static bool directly_follows(const struct stream_state *stream, const struct scan_event *event,
			     const struct event_place *place)
{
	return place->stream == stream && place->number + 1 == stream->events &&
	       place->pid == event->pid && !event->record.lost;
}

static bool has_no_loss_since(const struct stream_state *stream, const struct event_place *place)
{
	return place->stream && is_whole_since(&place->stream->coverage, place->ts) &&
	       is_whole_since(&stream->coverage, place->ts);
}

static void set_stack(struct event_stacks *stacks, int32_t pid, const struct stack_node *node)
{
	struct task *task = map_get(&stacks->file->tasks_by_pid, (uint32_t)pid);

	if (task)
		*(const struct stack_node **)task_data(&stacks->sink, task) =
			node && node->name ? node : NULL;
}

static void add_switch(struct event_stacks *stacks, struct cpu_stacks *cpu,
		       const struct stream_state *stream, int32_t pid)
{
	/* Two instances have recorded the same switch. */
	if (cpu->switches == stream->cpu->switches)
		return;

	bool has_stack = cpu->is_early && cpu->last_stack.pid == pid &&
			 has_no_loss_since(stream, &cpu->last_stack);

	set_stack(stacks, pid, has_stack ? cpu->node : NULL);
	cpu->switches = stream->cpu->switches;
	cpu->last_switch = place_of(stream, pid);
	cpu->has_stack_after = cpu->is_early = false;
}

static struct error *add_kernel_stack(struct event_stacks *stacks, struct cpu_stacks *cpu,
				      const struct stream_state *stream,
				      const struct scan_event *event)
{
	struct known_stack stack;

	TRY(read_stack(stacks, event, &stack));
	if (!stack.is_of_switch && !directly_follows(stream, event, &cpu->last_switch))
		return NULL;
	cpu->node = stack.node;
	cpu->last_stack = place_of(stream, event->pid);
	cpu->is_early = cpu->has_stack_after || cpu->last_switch.pid != event->pid ||
			!has_no_loss_since(stream, &cpu->last_switch);
	if (!cpu->is_early) {
		cpu->has_stack_after = true;
		set_stack(stacks, event->pid, cpu->node);
	}
	return NULL;
}

static struct error *add_user_stack(struct event_stacks *stacks, struct cpu_stacks *cpu,
				    const struct stream_state *stream,
				    const struct scan_event *event)
{
	struct known_stack user;

	if (directly_follows(stream, event, &cpu->last_switch)) {
		cpu->node = &stacks->tree.root;
		cpu->is_early = false;
	} else if (!directly_follows(stream, event, &cpu->last_stack)) {
		return NULL;
	}
	TRY(read_stack(stacks, event, &user));
	TRY(join(stacks, user.node, &cpu->node));
	if (!cpu->is_early)
		set_stack(stacks, event->pid, cpu->node);
	return NULL;
}

/* Most files have no stacks, so switches are followed only from the first stack on. */
static struct error *follow_switches(struct event_stacks *stacks, const struct stream_state *stream)
{
	for (uint32_t i = 0; i < stacks->file->cpu_count; i++) {
		const struct cpu_state *cpu = stacks->file->cpus[i];

		if (!cpu || !cpu->switch_stream)
			continue;
		stacks->cpus[i].switches = cpu->switches;
		stacks->cpus[i].last_switch =
			(struct event_place){ cpu->switch_stream,
					      cpu->switch_stream->events -
						      (cpu->switch_stream == stream),
					      cpu->since.ts, cpu->prev_pid };
	}
	stacks->follows_switches = true;
	return analysis_subscribe(stacks->file, &stacks->sink, 0, ROLE_BIT(ROLE_SWITCH));
}

static struct error *add_event(struct interval_sink *sink, const struct stream_state *stream,
			       const struct scan_event *event)
{
	struct event_stacks *stacks = container_of(sink, struct event_stacks, sink);
	struct cpu_stacks *cpu = &stacks->cpus[stream->cpu->number];

	if (event->type->role == ROLE_SWITCH) {
		add_switch(stacks, cpu, stream, event_int(event, SWITCH_PREV_PID));
		return NULL;
	}
	if (!stacks->follows_switches)
		TRY(follow_switches(stacks, stream));
	if (!event->pid)
		return NULL;
	return event->type->role == ROLE_KERNEL_STACK ? add_kernel_stack(stacks, cpu, stream, event)
						      : add_user_stack(stacks, cpu, stream, event);
}

struct error *event_stacks_create(struct file_state *file, struct event_stacks **out)
{
	scoped(event_stacks) struct event_stacks *stacks = calloc(1, sizeof(*stacks));

	if (!stacks || !(stacks->cpus = calloc(file->cpu_count + 1, sizeof(*stacks->cpus))))
		return error_nomem();
	stacks->file = file;
	stacks->sink = (struct interval_sink){
		.kinds = KIND_BIT(INTERVAL_RUNNING), /* so that switches are tracked */
		.roles = ROLE_BIT(ROLE_KERNEL_STACK) | ROLE_BIT(ROLE_USER_STACK),
		.event = add_event,
		.task_data_size = sizeof(void *),
	};
	TRY(analysis_add_sink(file, &stacks->sink));
	*out = take_ptr(&stacks);
	return NULL;
}

void event_stacks_free(struct event_stacks *stacks)
{
	if (!stacks)
		return;
	stack_tree_release(&stacks->tree);
	strmap_release(&stacks->kernel_cache);
	strmap_release(&stacks->user_cache);
	map_release(&stacks->joined);
	arena_release(&stacks->arena);
	buf_release(&stacks->name);
	free(stacks->cpus);
	free(stacks);
}

const struct stack_node *stack_at_switch(const struct event_stacks *stacks, struct task *task)
{
	return *(const struct stack_node **)task_data(&stacks->sink, task);
}

struct error *stack_of_event(struct event_stacks *stacks, const struct scan_event *event,
			     const struct stack_node **out)
{
	struct known_stack stack;

	TRY(read_stack(stacks, event, &stack));
	*out = stack.node->name ? stack.node : NULL;
	return NULL;
}

bool event_stacks_are_cut(const struct event_stacks *stacks)
{
	return stacks->tree.is_cut;
}

const char *stack_syscall(const struct stack_node *stack)
{
	/* A wrapper that ends in a tail call leaves no frame, and then ksys_NAME is outermost. */
	static const char *const prefixes[] = {
		"__x64_sys_",
		"__ia32_sys_",
		"__ia32_compat_sys_",
		"__arm64_sys_",
		"__arm64_compat_sys_",
		"__riscv_sys_",
		"__s390x_sys_",
		"__se_sys_",
		"__do_sys_",
		"ksys_",
		"sys_",
	};
	const char *outermost = NULL;

	for (; stack && stack->name && stack->is_kernel; stack = stack->parent)
		for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
			if (has_prefix(stack->name->text, prefixes[i]))
				outermost = stack->name->text + strlen(prefixes[i]);
	return outermost;
}
