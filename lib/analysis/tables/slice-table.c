// SPDX-License-Identifier: MIT
/*
 * slice. A call's parent is the call of its own kind that made it, and a system call's is the
 * innermost span or Python call around it. Only the durations that the summary counts are given.
 * Every tracker runs whichever kind is asked for, so that a slice has one id in every scan.
 */
#include "analysis/call-stack.h"
#include "analysis/span-values.h"
#include "analysis/tables/rows.h"

#define SLICE_KINDS                                                                         \
	(KIND_BIT(INTERVAL_IRQ) | KIND_BIT(INTERVAL_SOFTIRQ) | KIND_BIT(INTERVAL_SYSCALL) | \
	 KIND_BIT(INTERVAL_BLOCK_IO) | CALL_KINDS)

struct slice_row {
	struct row_head head;
	int64_t dur, own, id, parent, result, bytes;
	const char *kind, *name, *module, *cut;
	struct stored_bytes args;
	int32_t tgid, depth;
	char comm[COMM_SIZE + 1];
};

static const char *const kind_names[INTERVAL_KIND_COUNT] = {
	[INTERVAL_IRQ] = "irq",		  [INTERVAL_SOFTIRQ] = "softirq",
	[INTERVAL_SYSCALL] = "syscall",	  [INTERVAL_BLOCK_IO] = "block",
	[INTERVAL_FUNCTION] = "function", [INTERVAL_SPAN] = "span",
	[INTERVAL_PYTHON] = "python",
};

static const struct column columns[] = {
	TS_COLUMN(),
	COLUMN(struct slice_row, dur, FROM_INT64, NULLABLE),
	CPU_COLUMN(),
	PID_COLUMN(NULLABLE),
	COLUMN(struct slice_row, tgid, FROM_INT32, NULLABLE),
	COLUMN(struct slice_row, comm, FROM_COMM, NULLABLE),
	COLUMN(struct slice_row, kind, FROM_STRING, ONE_OF(kind_names),
	       .condition = CONDITION_KIND),
	COLUMN(struct slice_row, name, FROM_STRING),
	COLUMN(struct slice_row, depth, FROM_INT32),
	COLUMN(struct slice_row, id, FROM_INT64),
	COLUMN(struct slice_row, parent, FROM_INT64, NULLABLE),
	COLUMN(struct slice_row, own, FROM_INT64, NULLABLE),
	COLUMN(struct slice_row, result, FROM_INT64, NULLABLE),
	COLUMN(struct slice_row, bytes, FROM_INT64, NULLABLE),
	COLUMN(struct slice_row, module, FROM_STRING, NULLABLE),
	COLUMN(struct slice_row, args, FROM_STORED, NULLABLE),
	COLUMN(struct slice_row, cut, FROM_STRING, NULLABLE, ONE_OF(cut_words)),
};

/* What is known of a slice from its begin. */
struct slice_place {
	int64_t id, parent;
	int32_t depth;
	char *args; /* or NULL */
};

struct slices {
	struct table_sink base;
	uint32_t wanted_kinds;
	struct map open_calls;	    /* their places, by the analysis's id */
	struct slice_place *latest; /* of the call that the current event began; or NULL */
};

static struct slice_place place_under(const struct slices *self, uint64_t caller_id)
{
	const struct slice_place *caller = caller_id ? map_get(&self->open_calls, caller_id) : NULL;

	return (struct slice_place){ (int64_t)++ * self->base.last_id,
				     caller ? caller->id : NULL_INT64,
				     caller ? caller->depth + 1 : 0 };
}

static struct error *begin_call(struct interval_sink *sink, const struct interval *call)
{
	struct slices *self = TABLE_SINK_STATE(sink, struct slices);

	if (!(KIND_BIT(call->kind) & CALL_KINDS))
		return NULL;

	auto_free struct slice_place *place = malloc(sizeof(*place));

	if (!place)
		return error_nomem();
	*place = place_under(self, call->caller);
	TRY(map_put(&self->open_calls, call->id, place));
	self->latest = take_ptr(&place);
	return NULL;
}

static struct error *keep_args(struct interval_sink *sink, const struct stream_state *stream,
			       const struct scan_event *event)
{
	struct slice_place *place = take_ptr(&TABLE_SINK_STATE(sink, struct slices)->latest);

	(void)stream;
	return place ? span_values_copy(span_values_of(event), &place->args) : NULL;
}

/* A coroutine's span is passed over, since another coroutine may have made the system call. */
static uint64_t call_around(const struct interval *syscall)
{
	const struct call_frame *innermost = NULL;

	for (const struct call_stack *stack = syscall->task->calls; stack; stack = stack->next) {
		const struct call_frame *top =
			stack->frames.count ? &stack->frames.items[stack->frames.count - 1] : NULL;

		if (!top || stack->kind == INTERVAL_FUNCTION || top->start.ts > syscall->start ||
		    (stack->origin == ORIGIN_ANNOTATION && top->token.context))
			continue;
		if (!innermost || top->id > innermost->id)
			innermost = top;
	}
	return innermost ? innermost->id : 0;
}

static bool has_duration(const struct interval *slice)
{
	return !(slice->flags & ~INTERVAL_NO_BEGIN) ||
	       (KIND_BIT(slice->kind) & CALL_KINDS && is_open_call(slice));
}

static void set_figures(struct slice_row *row, const struct interval *slice)
{
	bool has_result = slice->kind == INTERVAL_SYSCALL || slice->kind == INTERVAL_BLOCK_IO;

	row->dur = has_duration(slice) ? (int64_t)slice->duration : NULL_INT64;
	row->own = KIND_BIT(slice->kind) & CALL_KINDS && has_duration(slice) &&
				   !(slice->flags & INTERVAL_NO_BEGIN)
			   ? (int64_t)slice->own
			   : NULL_INT64;
	row->result = has_result && !(slice->flags & (INTERVAL_NO_END | INTERVAL_UNFINISHED))
			      ? slice->result
			      : NULL_INT64;
	row->bytes = slice->kind == INTERVAL_BLOCK_IO ? (int64_t)slice->bytes : NULL_INT64;
	row->cut = cut_word(slice->flags);
}

static struct error *add_row(const struct slices *self, const struct interval *slice,
			     const struct slice_place *place)
{
	const struct task *task = slice->task;
	struct slice_row *row;

	if (slice->flags & INTERVAL_HIDDEN || !(self->wanted_kinds & KIND_BIT(slice->kind)))
		return NULL;
	TRY(row_add(&self->base,
		    (struct row_head){ (int64_t)slice->start, slice->stream->source,
				       (int32_t)slice->stream->cpu->number,
				       task ? task->info.pid : NULL_INT32 },
		    sizeof(*row), (void **)&row));
	if (!row)
		return NULL;
	set_figures(row, slice);
	row->id = place->id;
	row->parent = place->parent;
	row->depth = place->depth;
	row->kind = kind_names[slice->kind];
	row->name = slice->name->text;
	row->module = slice->kind == INTERVAL_PYTHON ? slice->name->module : NULL;
	row->args =
		row_store(self->base.writer, place->args, place->args ? strlen(place->args) : 0);
	row->tgid =
		task ? tgid_or_null(task->info.pid, task_tgid(self->base.file, task)) : NULL_INT32;
	memcpy(row->comm, task ? task->info.name : (char[COMM_SIZE + 1]){ 0 }, sizeof(row->comm));
	return NULL;
}

static void free_place(struct slice_place *place)
{
	if (place)
		free(place->args);
	free(place);
}

static struct error *end_slice(struct interval_sink *sink, const struct interval *slice)
{
	struct slices *self = TABLE_SINK_STATE(sink, struct slices);
	bool is_call = KIND_BIT(slice->kind) & CALL_KINDS;
	struct slice_place *begun = is_call ? map_get(&self->open_calls, slice->id) : NULL;

	if (!(KIND_BIT(slice->kind) & SLICE_KINDS))
		return NULL;
	if (!begun) {
		struct slice_place place =
			place_under(self, slice->kind == INTERVAL_SYSCALL ? call_around(slice) : 0);

		return add_row(self, slice, &place);
	}

	struct error *err = add_row(self, slice, begun);

	map_remove(&self->open_calls, slice->id);
	if (self->latest == begun)
		self->latest = NULL;
	free_place(begun);
	return err;
}

static void start(struct table_sink *base, const struct table_conditions *conditions)
{
	struct slices *self = (struct slices *)base;

	for (int kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
		if (kind_names[kind] &&
		    (!conditions->kind || !strcmp(conditions->kind, kind_names[kind])))
			self->wanted_kinds |= KIND_BIT(kind);
}

static void release(struct table_sink *base)
{
	struct map *open = &((struct slices *)base)->open_calls;

	for (size_t i = 0; i < open->capacity; i++)
		free_place(open->slots[i].value);
	map_release(open);
}

/* It asks for threads' states too: they tell names and exits, and whether a task ran unseen. */
const struct derived_table slice_table = {
	"slice",
	"a system call, an interrupt, a block request, a function's call or a span",
	COLUMNS(columns),
	.source = "system calls, interrupts, block requests, function_graph or spans",
	.row_size = sizeof(struct slice_row),
	.state_size = sizeof(struct slices),
	.sink = { SLICE_KINDS | STATE_KINDS, INTERVAL_ANY_FLAGS, end_slice, begin_call,
		  ROLE_BIT(ROLE_BEGIN), keep_args },
	.start = start,
	.release = release,
};
