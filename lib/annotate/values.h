/* SPDX-License-Identifier: MIT */
/* The begin of a span that has values. They travel in its tail, so that they take no label. */
#pragma once

#include <flyrec/annotate.h>

#include "annotate/producer.h"

/* Reads only the first MAX_VALUES of @values. @kind is UNIT_SPAN_BEGIN or UNIT_ASYNC_BEGIN. */
void annotate_begin_with(struct producer *producer, enum unit_kind kind, const char *name,
			 uint64_t token, const struct flyrec_span_value *values, size_t count,
			 bool may_wait);
