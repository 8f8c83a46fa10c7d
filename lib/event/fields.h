/* SPDX-License-Identifier: MIT */
/* An event as " name=value" for each of its fields, in trace-cmd's manner. */
#pragma once

#include "event/print-fmt.h"

/*
 * For report -R, and for a format that does not compile. Each value prints as its type suggests,
 * but a number that a sound print format shows directly keeps its conversion.
 */
struct raw_fields;

must_check struct error *raw_fields_create(struct catalog *catalog,
					   const struct event_format *format,
					   struct raw_fields **out);
/* Has a symbol print with no address after it, as in trace-cmd 3.1. */
void raw_fields_hide_addresses(struct raw_fields *raw);
void raw_fields_print(const struct raw_fields *raw, const struct record *record, struct buf *out);
void raw_fields_free(struct raw_fields *raw);
DEFINE_SCOPED(raw_fields, raw_fields_free);
