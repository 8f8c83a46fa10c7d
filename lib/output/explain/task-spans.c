// SPDX-License-Identifier: MIT
/*
 * Tells apart the spans of coroutines that take turns on the subject's thread, where no Python
 * calls show their awaits. Each such span's token has its task's context. If the subject is a span
 * of one task, those of the others are not in it. Otherwise all are, but time in which several
 * spans of one name were innermost counts once.
 */
#include "analysis/async-spans.h"
#include "output/explain/findings.h"

struct name_overlap {
	uint64_t innermost; /* how many of its spans have none open in them */
	uint64_t since;
	uint64_t surplus; /* the time that their own times count more than once */
};

struct open_span {
	struct name_overlap *name;
	uint64_t caller, callees;
};

struct task_spans {
	struct interval_sink sink;
	struct explanation *e;
	uint32_t context;	  /* of the span that is beginning */
	uint32_t subject_context; /* or 0 */
	bool has_begun;
	struct map open;  /* those in the subject, by id */
	struct map names; /* of struct name_overlap, by name */
};

static void count_innermost(struct name_overlap *name, int change, uint64_t ts)
{
	if (name->innermost > 1)
		name->surplus += (name->innermost - 1) * (ts - MIN(name->since, ts));
	name->innermost += change;
	name->since = ts;
}

static struct error *take_mark(struct interval_sink *sink, const struct stream_state *stream,
			       const struct decoded_mark *mark)
{
	(void)stream;
	container_of(sink, struct task_spans, sink)->context = mark->token.context;
	return NULL;
}

static bool is_subject(const struct subject *subject, const struct interval *span)
{
	return subject->type == SUBJECT_INTERVAL && subject->kind == INTERVAL_SPAN &&
	       span->start == subject->whole.from && !strcmp(span->name->text, subject->name);
}

static struct error *add_span(struct task_spans *self, const struct interval *span)
{
	struct name_overlap *name = map_get(&self->names, (uintptr_t)span->name);
	struct open_span *caller = map_get(&self->open, span->caller);
	auto_free struct open_span *open = malloc(sizeof(*open));

	name = name ?: arena_alloc(&self->e->arena, sizeof(*name));
	if (!name || !open)
		return error_nomem();
	*open = (struct open_span){ name, span->caller };
	TRY(map_put(&self->names, (uintptr_t)span->name, name));
	TRY(map_put(&self->open, span->id, open));
	(void)take_ptr(&open);
	if (caller && !caller->callees++)
		count_innermost(caller->name, -1, span->start);
	count_innermost(name, 1, span->start);
	return NULL;
}

static struct error *begin_span(struct interval_sink *sink, const struct interval *span)
{
	struct task_spans *self = container_of(sink, struct task_spans, sink);
	const struct subject *subject = &self->e->subject;

	if (span->task->info.pid != self->e->thread->info.pid || is_async_span(span))
		return NULL;
	if (!self->has_begun && is_subject(subject, span)) {
		self->has_begun = true;
		self->subject_context = self->context;
	}
	if (span->start < subject->window.from ||
	    (self->subject_context && self->context && self->context != self->subject_context))
		return NULL;
	return add_span(self, span);
}

static struct error *end_span(struct interval_sink *sink, const struct interval *span)
{
	struct task_spans *self = container_of(sink, struct task_spans, sink);
	auto_free struct open_span *open = map_get(&self->open, span->id);

	if (!open)
		return NULL;
	map_remove(&self->open, span->id);
	if (!open->callees)
		count_innermost(open->name, -1, span->end);

	struct open_span *caller = map_get(&self->open, open->caller);

	if (caller && !--caller->callees)
		count_innermost(caller->name, 1, span->end);
	return NULL;
}

struct error *task_spans_create(struct explanation *e, struct analysis *analysis,
				struct task_spans **out)
{
	struct task_spans *self = *out = malloc(sizeof(*self));

	if (!self)
		return error_nomem();
	*self = (struct task_spans){ { KIND_BIT(INTERVAL_SPAN), INTERVAL_ANY_FLAGS, end_span,
				       begin_span, .mark_types = MARK_BIT(MARK_BEGIN),
				       .mark = take_mark },
				     e };
	return analysis_add_sink(&analysis->files[e->subject.file], &self->sink);
}

void task_spans_free(struct task_spans *self)
{
	if (!self)
		return;
	for (size_t i = 0; i < self->open.capacity; i++)
		free(self->open.slots[i].value);
	map_release(&self->open);
	map_release(&self->names);
	free(self);
}

bool task_spans_include(const struct task_spans *self, const struct interval *span)
{
	return map_get(&self->open, span->id);
}

void task_spans_remove_overlaps(const struct task_spans *self, const struct map *by_name)
{
	for (size_t i = 0; i < self->names.capacity; i++) {
		const struct name_overlap *name = self->names.slots[i].value;
		struct inner_call *inner = name ? map_get(by_name, self->names.slots[i].key) : NULL;

		if (inner)
			inner->own -= MIN(name->surplus, inner->own);
	}
}
