/* SPDX-License-Identifier: MIT */
/* What unpack.c asks of each library that decompresses. */
#pragma once

#include "base/error.h"

/* The largest window that a preset of xz or zstd uses. */
#define MAX_DECODER_MEMORY (128 * MiB)

struct decoder_buffers {
	const uint8_t *in;
	size_t in_left;
	uint8_t *out;
	size_t out_left;
};

struct decoder {
	const char *name; /* also that of the program which unpacks it */
	/*
	 * Decodes what it can, and moves @buffers past that, even if it fails. *@state starts as
	 * NULL. Sets *@ended at the end of a member, stream or frame; the next call begins another.
	 * Fails with ERR_LIMIT if it would need over MAX_DECODER_MEMORY.
	 */
	struct error *(*step)(void **state, struct decoder_buffers *buffers, bool *ended);
	void (*destroy)(void *state);
};

extern const struct decoder gzip_decoder, xz_decoder, zstd_decoder;

static inline void decoder_advance(struct decoder_buffers *buffers, size_t taken, size_t given)
{
	buffers->in += taken;
	buffers->in_left -= taken;
	buffers->out += given;
	buffers->out_left -= given;
}

static inline struct error *decoder_needs_too_much(void)
{
	return error_new(ERR_LIMIT, "unpacking it would take over %u MiB of memory",
			 (unsigned int)(MAX_DECODER_MEMORY / MiB));
}
