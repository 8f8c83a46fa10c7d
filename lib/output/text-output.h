/* Where text goes. A terminal gets it with control characters escaped; anything else, as it is. */
#pragma once

#include "base/buf.h"

struct text_output {
	int fd;
	bool is_terminal;
};

static inline struct text_output text_output_to(int fd)
{
	return (struct text_output){ fd, isatty(fd) };
}

/* Writes @text and empties it. Fails if it could not be made in full. */
must_check struct error *text_output_flush(const struct text_output *output, struct buf *text);
