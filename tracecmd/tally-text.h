/* The words in which record, stream and extract say what they took, and what was lost. */
#pragma once

#include "session/session.h"

/* "N events" or "1 event". */
void tally_print_events(const struct tally *tally, struct buf *line);
/* The verdict. @file is NULL if nothing was stored; @duration is such as " in 1.00 s", or "". */
void tally_print_verdict(const struct tally *tally, const char *file, const char *duration,
			 struct buf *line);
void tally_print_loss(const struct stream_tally *stream, struct buf *line);
