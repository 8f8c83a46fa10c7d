// SPDX-License-Identifier: MIT
#include "base/xz.h"

#ifdef HAVE_LIBLZMA

#include <lzma.h>
#include <unistd.h>

/* What the highest of xz's presets needs, with room to spare. */
#define MOST_MEMORY (128 * MiB)

bool xz_decompress(const void *packed, size_t len, uint64_t largest, int fd)
{
	lzma_stream stream = { .next_in = packed, .avail_in = len };
	lzma_ret result = lzma_stream_decoder(&stream, MOST_MEMORY, 0);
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

#else

bool xz_decompress(const void *packed, size_t len, uint64_t largest, int fd)
{
	(void)packed, (void)len, (void)largest, (void)fd;
	return false;
}

#endif
