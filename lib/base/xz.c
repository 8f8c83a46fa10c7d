// SPDX-License-Identifier: MIT
#include "base/xz.h"

#include "base/decoder.h"

#ifdef HAVE_LIBLZMA

#include <lzma.h>
#include <unistd.h>

bool xz_decompress(const void *packed, size_t len, uint64_t largest, int fd)
{
	lzma_stream stream = { .next_in = packed, .avail_in = len };
	lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
	uint8_t block[16 * KiB];

	while (result == LZMA_OK) {
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		result = lzma_code(&stream, LZMA_FINISH);

		ssize_t got = stream.next_out - block;

		if (stream.total_out > largest || write(fd, block, got) != got)
			result = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

static struct error *error_of(lzma_ret result)
{
	switch (result) {
	case LZMA_OK:
	case LZMA_STREAM_END:
	case LZMA_BUF_ERROR:
		return NULL;
	case LZMA_MEM_ERROR:
		return error_nomem();
	case LZMA_MEMLIMIT_ERROR:
		return decoder_needs_too_much();
	case LZMA_OPTIONS_ERROR:
		return error_new(ERR_UNSUPPORTED, "its xz options are unknown to this liblzma");
	case LZMA_FORMAT_ERROR:
		return error_new(ERR_DAMAGED, "a stream is followed by something else");
	default:
		return error_new(ERR_DAMAGED, "a block or its checksum is wrong");
	}
}

static struct error *step(void **state, struct decoder_buffers *buffers, bool *ended)
{
	if (!*state) {
		*state = calloc(1, sizeof(lzma_stream));
		if (!*state)
			return error_nomem();
		TRY(error_of(lzma_stream_decoder(*state, MAX_DECODER_MEMORY, 0)));
	}

	lzma_stream *stream = *state;

	stream->next_in = buffers->in;
	stream->avail_in = buffers->in_left;
	stream->next_out = buffers->out;
	stream->avail_out = buffers->out_left;

	lzma_ret result = lzma_code(stream, LZMA_RUN);

	decoder_advance(buffers, stream->next_in - buffers->in, stream->next_out - buffers->out);
	*ended = result == LZMA_STREAM_END;
	return error_of(*ended ? lzma_stream_decoder(stream, MAX_DECODER_MEMORY, 0) : result);
}

static void destroy(void *state)
{
	lzma_end(state);
	free(state);
}

const struct decoder xz_decoder = { "xz", step, destroy };

#else

bool xz_decompress(const void *packed, size_t len, uint64_t largest, int fd)
{
	(void)packed, (void)len, (void)largest, (void)fd;
	return false;
}

static struct error *refuse(void **state, struct decoder_buffers *buffers, bool *ended)
{
	(void)state, (void)buffers;
	*ended = false;
	return error_new(ERR_UNSUPPORTED,
			 "it is packed with xz, and this flyrec was built without liblzma");
}

const struct decoder xz_decoder = { "xz", refuse };

#endif
