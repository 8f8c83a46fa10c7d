/* SPDX-License-Identifier: MIT */
/*
 * Many files that are written at once into a directory, which other exports and readers may be
 * using. They are temporary files in a hidden directory of their own until all are whole. None is
 * kept open.
 */
#pragma once

#include "base/buf.h"
#include "base/string-list.h"
#include "format/output-file.h"

#define MAX_TABLES 10000

struct table_directory;

/*
 * Makes @path if need be, and clears away killed exports' temporary files. Files get at most @mode.
 */
must_check struct error *table_directory_open(const char *path, struct file_owner owner,
					      mode_t mode, struct table_directory **out);
/* Removes the temporary files that were not published. */
void table_directory_close(struct table_directory *directory);
DEFINE_SCOPED(table_directory, table_directory_close);
/* A signal handler may call this. */
void table_directory_drop_temp_files(struct table_directory *directory);

/* Tables count from 0; a @name that was given before has the same one. It may hold slashes. */
must_check struct error *table_directory_add(struct table_directory *directory, const char *name,
					     uint32_t *table);
/* May run at the same time as table_directory_add(). */
must_check struct error *table_directory_append(const struct table_directory *directory,
						uint32_t table, const char *bytes, size_t len);
/* Keeps on the disk bytes that belong later in the file, until the next function appends them. */
must_check struct error *table_directory_spill(const struct table_directory *directory,
					       uint32_t table, const char *bytes, size_t len);
must_check struct error *table_directory_append_spilled(const struct table_directory *directory,
							uint32_t table);
/*
 * Each takes its name, and the place of any older file. Once one is at the directory's top, this
 * thread's signals are blocked until table_directory_close().
 */
must_check struct error *table_directory_publish(struct table_directory *directory);
/* As directory_list() does, of @path within it. */
must_check struct error *table_directory_list(const struct table_directory *directory,
					      const char *path, const char *glob,
					      struct string_list *out);
/* Removes the file @name, if it is there, is none of its tables, and @is_stale says so. */
must_check struct error *
table_directory_remove_stale(const struct table_directory *directory, const char *name,
			     struct error *(*is_stale)(int fd, const char *name, bool *answer));
/* Warns of the files at its top that match @glob, and are none of its tables. */
void table_directory_warn_of_others(const struct table_directory *directory, const char *glob,
				    const struct notifier *notifier);

/*
 * Appends @word as part of a file's name: as in a URL, with %NN for all but letters, digits, '_',
 * '-' and '.', for those two at the start, and for any in @also. A long one ends in a hash.
 */
void put_path_word(const char *word, const char *also, struct buf *out);
