// SPDX-License-Identifier: MIT
/* Finds the values of the span that is explained, by reading its begin again. */
#include "analysis/span-values.h"
#include "output/explain/findings.h"

struct candidate {
	uint64_t id;
	const char *values;
};

struct value_search {
	struct explanation *e;
	struct field_bytes values;	    /* of the event that is being read */
	ARRAY(struct candidate) candidates; /* began on its thread, at its time, under its name */
};

static struct error *note_event(void *context, const struct scan_event *event)
{
	((struct value_search *)context)->values = span_values_of(event);
	return NULL;
}

static struct error *note_begin(struct interval_sink *sink, const struct interval *span)
{
	struct value_search *search = sink_owner(sink);
	struct subject *subject = &search->e->subject;
	struct candidate candidate = { span->id };

	if (span->start != subject->whole.from || span->task->info.pid != subject->begin_pid ||
	    span->stream->source->trace_index != subject->file ||
	    strcmp(span->name->text, subject->name))
		return NULL;
	if (search->values.len) {
		candidate.values = arena_string(
			&search->e->arena, (const char *)search->values.data, search->values.len);
		if (!candidate.values)
			return error_nomem();
	}
	subject->values = search->candidates.count ? NULL : candidate.values;
	return array_append(&search->candidates, candidate);
}

static struct error *note_end(struct interval_sink *sink, const struct interval *span)
{
	struct value_search *search = sink_owner(sink);
	struct subject *subject = &search->e->subject;
	bool is_unfinished = span->flags & INTERVAL_UNFINISHED;

	if (span->start != subject->whole.from || is_unfinished != subject->is_unfinished ||
	    (!is_unfinished && span->end != subject->whole.to))
		return NULL;
	array_for_each(candidate, &search->candidates)
		if (candidate->id == span->id)
			subject->values = candidate->values;
	return NULL;
}

static struct error *read_until(struct explanation *e, uint64_t until, size_t *candidate_count)
{
	const struct interval_sink sink = { KIND_BIT(INTERVAL_SPAN), INTERVAL_ANY_FLAGS, note_end,
					    note_begin };
	struct value_search search = { e };
	auto_pass struct pass pass = { 0 };

	TRY(pass_start(&pass, e, (struct time_window){ e->subject.whole.from, until }));
	TRY(pass_add_sinks(&pass, &sink, &search));

	struct error *err = pass_run(&pass, note_event, NULL, &search);

	*candidate_count = search.candidates.count;
	free(search.candidates.items);
	return err;
}

struct error *find_span_values(struct explanation *e)
{
	const struct subject *subject = &e->subject;
	size_t count;

	if (subject->type != SUBJECT_INTERVAL || subject->kind != INTERVAL_SPAN)
		return NULL;
	TRY(read_until(e, subject->whole.from, &count));
	if (count < 2)
		return NULL;
	/* Only their ends tell apart the spans that began in one tick of the clock. */
	return read_until(e, subject->is_unfinished ? UINT64_MAX : subject->whole.to, &count);
}
