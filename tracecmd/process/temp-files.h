/* SPDX-License-Identifier: MIT */
/* Keeps a signal from leaving half-written files behind. */
#pragma once

#include "options/file.h"
#include "output/export/table-directory.h"

/* From here on, a signal that ends us removes the temporary files that the result holds. */
struct temp_watch *watch_temp_files(void);
/*
 * The target that settled @args name. From here on, a signal that ends us removes its temporary
 * file.
 */
struct rewrite_target prepare_rewrite(const struct file_args *args,
				      const struct notifier *notifier);
/* After that, such a signal removes the temporary files in @directory too. NULL ends it. */
void watch_table_temp_files(struct table_directory *directory);
