// SPDX-License-Identifier: MIT
/* The public calls. */
#include <flyrec/annotate.h>

#include "annotate/values.h"

/* By this section `flyrec record` knows a program that was linked statically. */
__attribute__((used, section(ANNOTATE_SECTION))) static const char linked_in = 1;

/* Spans and marks, whose kinds come before the counters', have no use for @value. */
static void annotate(const char *name, uint64_t value, enum unit_kind kind)
{
	struct producer *producer = annotate_recorded();

	if (!producer)
		return;

	struct label label = label_of_name(name);

	producer_write(producer, kind, &label, kind >= UNIT_COUNTER ? &value : NULL, false);
}

/* The parentheses keep the header's macros out. */
void(flyrec_span_begin)(const char *name)
{
	annotate(name, 0, UNIT_SPAN_BEGIN);
}

void(flyrec_span_end)(const char *name)
{
	annotate(name, 0, UNIT_SPAN_END);
}

static void begin_with(enum unit_kind kind, const char *name, uint64_t id,
		       const struct flyrec_span_value *values, size_t count)
{
	struct producer *producer = annotate_recorded();

	if (producer)
		annotate_begin_with(producer, kind, name, id, values, count, false);
}

void(flyrec_span_begin_with)(const char *name, const struct flyrec_span_value *values, size_t count)
{
	begin_with(UNIT_SPAN_BEGIN, name, 0, values, count);
}

void(flyrec_async_begin)(const char *name, uint64_t id)
{
	annotate(name, id, UNIT_ASYNC_BEGIN);
}

void(flyrec_async_begin_with)(const char *name, uint64_t id, const struct flyrec_span_value *values,
			      size_t count)
{
	begin_with(UNIT_ASYNC_BEGIN, name, id, values, count);
}

void(flyrec_async_end)(const char *name, uint64_t id)
{
	annotate(name, id, UNIT_ASYNC_END);
}

void(flyrec_mark)(const char *name)
{
	annotate(name, 0, UNIT_MARK);
}

void(flyrec_counter)(const char *name, int64_t value)
{
	annotate(name, value, UNIT_COUNTER);
}

void(flyrec_counter_real)(const char *name, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	annotate(name, bits, UNIT_COUNTER_REAL);
}

void flyrec_thread_name(const char *name)
{
	annotate_name_thread(name, false);
}
