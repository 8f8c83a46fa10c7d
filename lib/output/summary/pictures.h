/* SPDX-License-Identifier: MIT */
/* The page's charts, as SVG that fills its width. The page has their style. */
#pragma once

#include "output/page.h"
#include "output/summary/prose.h"

/* One bar for each doubling, on a logarithmic scale so that a rare delay shows. */
void draw_histogram(const struct summary *summary, const struct distribution *distribution,
		    struct buf *out);
/* Over the whole trace. The top is @ceiling, or if that is 0, the highest value. */
void draw_series(const struct summary *summary, const struct series *series, double ceiling,
		 struct buf *out);
void draw_worst_case(const struct summary *summary, const struct worst_case *one, struct buf *out);
