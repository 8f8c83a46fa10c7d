/* An event as " name=value" for each of its fields, in trace-cmd's manner. */
#pragma once

#include "event/print-fmt.h"

/* Each value as its type suggests. */
void print_bare_fields(const struct event_format *format, bool swap, const struct record *record,
		       struct buf *out);

struct conversion;

/* Sets @out[i] for each field i that the print format shows directly, to its first conversion. */
must_check struct error *find_field_conversions(const struct event_format *format,
						struct trace_abi abi, struct conversion *out);

/* report -R: the same, but a number that the print format shows directly keeps its conversion. */
struct raw_fields;

must_check struct error *raw_fields_create(struct catalog *catalog,
					   const struct event_format *format,
					   struct raw_fields **out);
void raw_fields_print(const struct raw_fields *raw, const struct record *record, struct buf *out);
void raw_fields_free(struct raw_fields *raw);
DEFINE_SCOPED(raw_fields, raw_fields_free);
