/* SPDX-License-Identifier: MIT */
/* The findings in words, for the text and the page. Names come out with no control characters. */
#pragma once

#include "output/summary/worst.h"
#include "output/words.h"

/* What a row is about, with whatever tells it from its namesakes and has no column shown. */
void put_row_label(const struct summary *summary, const struct table *table,
		   const struct summary_row *row, struct buf *out);
/* put_name() and put_row_label() for a screen, where a long C++ name loses its arguments. */
void put_short_name(const struct summary_section *section, const char *name, struct buf *out);
void put_short_row_label(const struct summary *summary, const struct table *table,
			 const struct summary_row *row, struct buf *out);
void put_cell(const struct summary *summary, enum cell_type type, union cell cell, struct buf *out);
/* Nothing if the row lacks it. */
void put_cell_words(const struct summary *summary, const struct summary_row *row,
		    enum column column, struct buf *out);

/* "trace.dat: 1,234 events over 1.02 s" */
void put_headline(const struct summary *summary, struct buf *out);

/* What made a flight recorder save the file. False, with nothing appended, if none did. */
bool put_trigger(const struct summary *summary, struct buf *out);

/* The sentences about one of the worst waits. The last may be empty. */
void put_who_waited(const struct summary *summary, const struct summary_row *row, struct buf *out);
void put_who_woke(const struct summary *summary, const struct summary_row *row, struct buf *out);
void put_what_ran(const struct summary *summary, const struct summary_row *row, struct buf *out);
