// SPDX-License-Identifier: MIT
/*
 * An unpacker is a stack of layers, each with a buffer. The lowest reads the descriptor, and each
 * other one decodes the buffer below it. A layer that fails keeps its error until the bytes before
 * the failure have been taken.
 */
#include "base/unpack.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/decoder.h"
#include "base/quantity.h"

#define BUFFER_SIZE (256 * KiB)

struct layer {
	const struct decoder *decoder; /* NULL in the lowest */
	void *state;
	bool is_between_members;
	bool has_ended;
	struct error *failure;
	uint64_t total;
	uint8_t *data;
	size_t pos, len;
};

struct unpacker {
	int fd;
	off_t start; /* -1 unless it is a regular file */
	struct layer *top;
	struct layer layers[1 + MAX_PACKINGS];
};

static const struct decoder *find_decoder(const uint8_t *head, size_t len)
{
	if (len >= 3 && !memcmp(head, "\x1f\x8b\x08", 3))
		return &gzip_decoder;
	if (len >= 6 && !memcmp(head, "\3757zXZ\0", 6))
		return &xz_decoder;
	if (len >= 4 && !memcmp(head, "\x28\xb5\x2f\xfd", 4))
		return &zstd_decoder;
	/* pzstd starts with a skippable frame. */
	if (len >= 4 && (head[0] & 0xf0) == 0x50 && !memcmp(head + 1, "\x2a\x4d\x18", 3))
		return &zstd_decoder;
	return NULL;
}

bool starts_packed(const void *head, size_t len)
{
	return find_decoder(head, len);
}

static ssize_t read_some(const struct unpacker *self, struct layer *layer)
{
	uint8_t *to = layer->data + layer->len;
	size_t room = BUFFER_SIZE - layer->len;

	if (self->start >= 0)
		return pread(self->fd, to, room, self->start + layer->total + layer->len);
	/* The descriptor may be non-blocking, and a FIFO reads as ended until it has a writer. */
	if (poll(&(struct pollfd){ self->fd, POLLIN }, 1, -1) < 0)
		return -1;
	return read(self->fd, to, room);
}

static struct error *fill_by_reading(const struct unpacker *self, struct layer *layer)
{
	while (layer->len < UNPACK_HEAD_SIZE && !layer->has_ended) {
		ssize_t got = read_some(self, layer);

		if (got < 0 && errno != EINTR && errno != EAGAIN)
			return error_os(errno, "cannot read it");
		layer->len += MAX(got, 0);
		layer->has_ended = !got;
	}
	return NULL;
}

static struct error *explain_failure(const struct decoder *decoder, struct error *err)
{
	if (err && error_kind(err) == ERR_DAMAGED)
		return error_wrap(err, "its %s data is corrupt", decoder->name);
	if (err && error_kind(err) != ERR_NOMEM)
		return error_advise(err, "if you trust it, unpack it with %s first", decoder->name);
	return err;
}

/* Takes from the buffer below, which is empty only at its end. */
static struct error *decode_some(struct layer *layer)
{
	struct layer *below = layer - 1;
	bool has_input = below->pos < below->len;

	if (layer->is_between_members) {
		/* Zeroes may pad a member. */
		while (below->pos < below->len && !below->data[below->pos])
			below->pos++;
		layer->has_ended = !has_input;
		if (below->pos == below->len)
			return has_input ? NULL : take_ptr(&below->failure);
	}

	size_t earlier_len = layer->len;
	struct decoder_buffers buffers = { below->data + below->pos, below->len - below->pos,
					   layer->data + layer->len, BUFFER_SIZE - layer->len };
	struct error *err =
		layer->decoder->step(&layer->state, &buffers, &layer->is_between_members);

	below->pos = buffers.in - below->data;
	layer->len = buffers.out - layer->data;
	TRY(explain_failure(layer->decoder, err));
	if (has_input || layer->len > earlier_len || layer->is_between_members)
		return NULL;
	TRY(take_ptr(&below->failure));
	return error_new(ERR_DAMAGED, "its %s data is cut short", layer->decoder->name);
}

static void refill(struct unpacker *self, struct layer *layer);

static struct error *fill_by_decoding(struct unpacker *self, struct layer *layer)
{
	uint64_t packed = self->layers->total;

	if (layer->total > UNPACKED_ALLOWANCE(packed))
		return explain_failure(
			layer->decoder,
			error_new(ERR_LIMIT, "%s of it unpack to over %s, which is past the limit",
				  describe_size(packed).text,
				  describe_size(UNPACKED_ALLOWANCE(packed)).text));
	while (layer->len < UNPACK_HEAD_SIZE && !layer->has_ended) {
		refill(self, layer - 1);
		TRY(decode_some(layer));
	}
	return NULL;
}

/* Leaves the buffer empty only if the layer has ended. */
static void refill(struct unpacker *self, struct layer *layer)
{
	if (layer->pos < layer->len || layer->has_ended)
		return;
	layer->pos = layer->len = 0;
	layer->failure =
		layer->decoder ? fill_by_decoding(self, layer) : fill_by_reading(self, layer);
	layer->has_ended |= !!layer->failure;
	layer->total += layer->len;
}

static struct error *add_layers(struct unpacker *self)
{
	for (self->top = self->layers;; self->top++) {
		self->top->data = calloc(1, BUFFER_SIZE);
		if (!self->top->data)
			return error_nomem();
		refill(self, self->top);

		const struct decoder *decoder = find_decoder(self->top->data, self->top->len);

		if (!decoder)
			return NULL;
		if (self->top == &self->layers[MAX_PACKINGS])
			return error_new(ERR_LIMIT, "it is packed over %u times; unpack it first",
					 MAX_PACKINGS);
		self->top[1].decoder = decoder;
	}
}

struct error *unpacker_open(int fd, struct unpacker **out)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_os(errno, "cannot read it");

	scoped(unpacker) struct unpacker *self = calloc(1, sizeof(*self));

	if (!self)
		return error_nomem();
	self->fd = fd;
	self->start = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
	TRY(add_layers(self));
	*out = take_ptr(&self);
	return NULL;
}

void unpacker_close(struct unpacker *unpacker)
{
	for (size_t i = 0; unpacker && i < ARRAY_SIZE(unpacker->layers); i++) {
		struct layer *layer = &unpacker->layers[i];

		if (layer->state)
			layer->decoder->destroy(layer->state);
		error_free(layer->failure);
		free(layer->data);
	}
	free(unpacker);
}

struct error *unpacker_next(struct unpacker *unpacker, struct unpacked_block *block)
{
	struct layer *top = unpacker->top;

	refill(unpacker, top);
	*block = (struct unpacked_block){ top->data + top->pos, top->len - top->pos };
	top->pos = top->len;
	return block->len ? NULL : take_ptr(&top->failure);
}

const char *unpacker_packing(const struct unpacker *unpacker)
{
	return unpacker->layers[1].decoder ? unpacker->layers[1].decoder->name : NULL;
}

uint64_t unpacker_bytes_read(const struct unpacker *unpacker)
{
	return unpacker->layers->total;
}
