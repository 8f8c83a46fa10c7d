/* SPDX-License-Identifier: MIT */
/* The commands that say more about a row, quoted for a shell. */
#pragma once

#include "output/summary/section.h"

/* Appends " --from T --to T", rounded outwards to what the options take. */
void put_window_options(const struct summary *summary, struct time_window window, struct buf *out);

/* Each returns false, with nothing appended, if there is no such command. */
bool put_row_explain(const struct summary *summary, const struct table *table,
		     const struct summary_row *row, struct buf *out);
/* For the worst case of all its rows. */
bool put_table_explain(const struct summary *summary, const struct table *table, struct buf *out);
