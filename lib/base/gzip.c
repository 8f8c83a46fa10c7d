// SPDX-License-Identifier: MIT
#include "base/gzip.h"

#include <limits.h>
#include <zlib.h>

#include "base/decoder.h"

#define WITH_GZIP_HEADER 16
#define USUAL_MEMORY_LEVEL 8

static z_stream *stream_of(struct gzip *gzip)
{
	if (gzip->stream)
		return deflateReset(gzip->stream) == Z_OK ? gzip->stream : NULL;

	auto_free z_stream *stream = calloc(1, sizeof(*stream));

	if (stream && deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
				   USUAL_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
		gzip->stream = take_ptr(&stream);
	return gzip->stream;
}

void gzip_append(struct gzip *gzip, const void *plain, size_t len, struct buf *out)
{
	/* zlib counts in ints. */
	z_stream *stream = len <= INT_MAX ? stream_of(gzip) : NULL;
	size_t room = stream ? deflateBound(stream, len) : 0;
	char *at = buf_reserve(out, room);

	if (!stream || !at) {
		out->failed = true;
		return;
	}
	stream->next_in = (Bytef *)plain;
	stream->avail_in = len;
	stream->next_out = (Bytef *)at;
	stream->avail_out = room;
	out->failed |= deflate(stream, Z_FINISH) != Z_STREAM_END;
	buf_commit(out, (char *)stream->next_out);
}

void gzip_release(struct gzip *gzip)
{
	if (gzip->stream)
		deflateEnd(gzip->stream);
	free(take_ptr(&gzip->stream));
}

static struct error *inflate_step(void **state, struct decoder_buffers *buffers, bool *ended)
{
	if (!*state) {
		auto_free z_stream *fresh = calloc(1, sizeof(*fresh));

		if (!fresh || inflateInit2(fresh, MAX_WBITS + WITH_GZIP_HEADER) != Z_OK)
			return error_nomem();
		*state = take_ptr(&fresh);
	}

	z_stream *stream = *state;

	stream->next_in = (Bytef *)buffers->in;
	stream->avail_in = MIN(buffers->in_left, INT_MAX);
	stream->next_out = buffers->out;
	stream->avail_out = MIN(buffers->out_left, INT_MAX);

	int result = inflate(stream, Z_NO_FLUSH);

	decoder_advance(buffers, stream->next_in - buffers->in, stream->next_out - buffers->out);
	*ended = result == Z_STREAM_END;
	if (*ended)
		result = inflateReset(stream);
	if (result == Z_MEM_ERROR)
		return error_nomem();
	if (result != Z_OK && result != Z_BUF_ERROR)
		return error_new(ERR_DAMAGED, "%s", stream->msg ?: zError(result));
	return NULL;
}

static void inflate_destroy(void *state)
{
	inflateEnd(state);
	free(state);
}

const struct decoder gzip_decoder = { "gzip", inflate_step, inflate_destroy };
