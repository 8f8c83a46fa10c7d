/* The events that the flight recorder adds to its files. Each is one line of text. */
#pragma once

#include <sys/types.h>

#include "format/metadata.h"

#define MARK_TEXT_SIZE 512

enum mark_kind {
	MARK_TRIGGER,
	MARK_SHORT_WINDOW,
};

struct mark {
	enum mark_kind kind;
	uint64_t ts;
	uint32_t cpu;
	pid_t pid;
	char text[MARK_TEXT_SIZE];
};

must_check struct error *marks_describe(struct metadata *metadata);
/* Replaces @event with the bytes of @mark, in this machine's byte order. */
must_check struct error *mark_encode(const struct mark *mark, struct buf *event);
