/* SPDX-License-Identifier: MIT */
/*
 * Reads a file or a pipe from start to end, in bounded memory, and unpacks it if its first bytes
 * are those of gzip, xz or zstd. The input is not trusted.
 */
#pragma once

#include "base/error.h"

/* A download may pack a packed file again. */
#define MAX_PACKINGS 3
/* Against decompression bombs. Real traces shrink 4 to 30 times. */
#define UNPACKED_ALLOWANCE(packed_size) (256 * MiB + 256 * (uint64_t)(packed_size))
/* The first block has at least so many bytes, unless it is also the last. */
#define UNPACK_HEAD_SIZE 1024

struct unpacker;

struct unpacked_block {
	const uint8_t *data; /* valid until the next call */
	size_t len;	     /* 0 at the end */
};

bool starts_packed(const void *head, size_t len);

/* Borrows @fd, and reads from its offset. That of a regular file does not move. */
must_check struct error *unpacker_open(int fd, struct unpacker **out);
void unpacker_close(struct unpacker *unpacker);
DEFINE_SCOPED(unpacker, unpacker_close);

/* Cut or corrupt packing is ERR_DAMAGED, which comes after all that could be unpacked. */
must_check struct error *unpacker_next(struct unpacker *unpacker, struct unpacked_block *block);
/* The outermost packing, such as "gzip", or NULL. */
const char *unpacker_packing(const struct unpacker *unpacker);
uint64_t unpacker_bytes_read(const struct unpacker *unpacker);
