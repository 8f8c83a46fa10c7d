/* SPDX-License-Identifier: MIT */
/* What a command reads when no trace is named, and how it names a pipe in the commands it prints.
 */
#pragma once

#include "base/buf.h"
#include "base/notice.h"

#define DEFAULT_INPUT "trace.dat"

/*
 * DEFAULT_INPUT, or "-". Scripts read trace.dat while their standard input is something else, so
 * if that file exists, this neither waits for a pipe nor takes anything from it.
 */
const char *choose_unnamed_input(const struct notifier *notifier);

/* Whether @path stands for a descriptor of this process, and so means nothing to a later one. */
bool path_is_descriptor(const char *path);
/*
 * Appends, for a shell, how a later command can name the trace at @path. A pipe is "-" if it can
 * be standard input, and otherwise the placeholder FILE@number.
 */
void spell_input_path(const char *path, size_t number, bool is_sole_input, struct buf *out);
