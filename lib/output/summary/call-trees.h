/* SPDX-License-Identifier: MIT */
/* The summary's call trees, for a summary whose options ask for them. */
#pragma once

#include "output/summary/section.h"

/* Puts the longest calls first. Fails if there are no calls. */
must_check struct error *call_trees_finish(struct summary *summary);

/* Both append to @out, and write that whenever it is long. Each tree is cut to @rows. */
must_check struct error *put_call_trees_text(const struct summary *summary, size_t rows,
					     const struct text_output *output, struct buf *out);
/* As one more key of an object. */
must_check struct error *put_call_trees_json(const struct summary *summary, size_t rows,
					     const struct text_output *output, struct buf *out);
