/* SPDX-License-Identifier: MIT */
/* Where a command that reads traces puts what it makes of them. */
#pragma once

#include "options/inputs.h"

struct result_writer {
	/* From start to end: @fd may be a pipe. @name is for messages. */
	struct error *(*write)(void *context, int fd, const char *name);
	void *context;
};

/* A result_writer whose context is a struct buf. */
must_check struct error *write_buffer(void *buf, int fd, const char *name);

/*
 * A NULL @path or "-" is standard output. An older file is replaced only once the new one is whole,
 * and never if it is one of @inputs.
 */
must_check struct error *write_result(const char *path, const struct inputs *inputs,
				      const struct notifier *notifier, struct result_writer writer);

/* For a result that takes long to make: fails now if write_result() could not write to @path. */
must_check struct error *check_result_path(const char *path, const struct notifier *notifier);

/* Whether every user can read all of @traces. What is made of any other trace is private. */
bool traces_are_public(struct trace *const *traces, size_t count);

bool result_goes_to_terminal(const char *path);

/* Whether @page, the value of --html or NULL, is standard output. */
bool page_takes_output(const char *page);
/* Fails if more than one wants standard output. @format_count of @formats were given. */
must_check struct error *check_one_output(const char *page, int format_count, const char *formats);
/* Writes @html if there is a @page, and then @text unless the page took standard output. */
must_check struct error *write_page_and_text(const char *page, const struct inputs *inputs,
					     const struct notifier *notifier, struct buf *html,
					     struct result_writer text);
