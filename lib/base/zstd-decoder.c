// SPDX-License-Identifier: MIT
#include <zstd.h>
#include <zstd_errors.h>

#include "base/decoder.h"

struct zstd_state {
	ZSTD_DCtx *context;
	size_t wanted; /* the input that completes the next block */
};

static struct zstd_state *create(void)
{
	auto_free struct zstd_state *self = calloc(1, sizeof(*self));

	if (self)
		self->context = ZSTD_createDCtx();
	if (!self || !self->context)
		return NULL;
	ZSTD_DCtx_setParameter(self->context, ZSTD_d_windowLogMax,
			       __builtin_ctzll(MAX_DECODER_MEMORY));
	return take_ptr(&self);
}

static struct error *step(void **state, struct decoder_buffers *buffers, bool *ended)
{
	struct zstd_state *self = *state = *state ?: create();

	if (!self)
		return error_nomem();

	/* One block at a time, since a call that meets damage gives none of its output. */
	ZSTD_inBuffer in = { buffers->in, MIN(buffers->in_left, self->wanted ?: 1) };
	ZSTD_outBuffer out = { buffers->out, buffers->out_left };
	size_t result = ZSTD_decompressStream(self->context, &out, &in);

	decoder_advance(buffers, in.pos, out.pos);
	self->wanted = result;
	*ended = !result;
	switch (ZSTD_getErrorCode(result)) {
	case ZSTD_error_no_error:
		return NULL;
	case ZSTD_error_memory_allocation:
		return error_nomem();
	case ZSTD_error_frameParameter_windowTooLarge:
		return decoder_needs_too_much();
	default:
		return error_new(ERR_DAMAGED, "%s", ZSTD_getErrorName(result));
	}
}

static void destroy(void *state)
{
	ZSTD_freeDCtx(((struct zstd_state *)state)->context);
	free(state);
}

const struct decoder zstd_decoder = { "zstd", step, destroy };
