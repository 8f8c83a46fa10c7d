/* SPDX-License-Identifier: MIT */
/*
 * The structures of Apache Arrow's C data interface and C stream interface. Their specifications
 * fix the names and the layout, and have each project declare them for itself.
 */
#pragma once

#include <stdint.h>

#define ARROW_FLAG_NULLABLE 2

struct ArrowSchema {
	const char *format, *name, *metadata;
	int64_t flags, n_children;
	struct ArrowSchema **children, *dictionary;
	void (*release)(struct ArrowSchema *schema); /* NULL once it has been released or moved */
	void *private_data;
};

struct ArrowArray {
	int64_t length, null_count, offset, n_buffers, n_children;
	const void **buffers;
	struct ArrowArray **children, *dictionary;
	void (*release)(struct ArrowArray *array);
	void *private_data;
};

struct ArrowArrayStream {
	/* Both return 0 or an errno. After the last batch comes an array that is released. */
	int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *out);
	int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *out);
	const char *(*get_last_error)(struct ArrowArrayStream *stream); /* UTF-8 */
	void (*release)(struct ArrowArrayStream *stream);
	void *private_data;
};
